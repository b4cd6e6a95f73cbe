"""Parses one line into its numbers, inside a kernel. There are three kinds of record: states, events and messages.

1:cpu:application:task:thread:begin:end:state
2:cpu:application:task:thread:time:type:value[:type:value…]
3:cpu:application:task:thread:logical:physical:cpu:application:task:thread:logical:physical:size:tag
"""

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.kernels import helper

# The kinds of record, and the positions of their fields.
STATE_RECORD, EVENT_RECORD, MESSAGE_RECORD = 1, 2, 3
KIND_FIELD = 0
APPLICATION_FIELD = 2  # the task and the thread follow it
TIME_FIELD = 5
STATE_END_FIELD = 6
STATE_FIELD = 7
FIRST_EVENT_FIELD = 6
RECEIVER_APPLICATION_FIELD = 8
POST_TIME_FIELD, RECEIVE_TIME_FIELD, SIZE_FIELD, TAG_FIELD = range(11, 15)
STATE_FIELDS = 8  # no record has fewer
MESSAGE_FIELDS = 15

MOST_FIELDS = 1 << 12
_NEWLINE, _SPACE, _COLON, _MINUS, _ZERO = b"\n :-0"


@helper
def split_line(text: Array, position: int, fields: Array) -> tuple[int, int]:
    """Parses the numbers of the line at `position` into `fields`.

    Returns where the next line begins, and how many numbers there were: 0 for a blank line and -1 for a malformed one.
    """
    count = 0
    is_valid = True
    while True:
        while text[position] <= _SPACE and text[position] != _NEWLINE:
            position += 1
        sign = 1
        if text[position] == _MINUS:
            sign = -1
            position += 1

        # This is the hottest loop. An unsigned index spares numba's check for a negative one, and one unsigned
        # comparison tests both ends of the range of digits.
        start = position
        value = 0
        digit = np.int64(text[np.uint64(position)]) - _ZERO
        while np.uint64(digit) <= np.uint64(9):
            value = value * 10 + int(digit)
            position += 1
            digit = np.int64(text[np.uint64(position)]) - _ZERO
        has_digits = position > start

        while text[position] <= _SPACE and text[position] != _NEWLINE:
            position += 1
        if has_digits and count < MOST_FIELDS:
            fields[count] = sign * value
            count += 1
        elif has_digits or text[position] != _NEWLINE:  # only the last field may be empty
            is_valid = False
        if text[position] != _COLON or not is_valid:
            break
        position += 1

    while text[position] != _NEWLINE:
        is_valid = False
        position += 1
    if not is_valid:
        count = -1
    return position + 1, count


@helper
def thread_at(fields: Array, application_field: int, first_task: Array, first_thread: Array) -> int:
    """Returns the location that three fields name as application, task and thread, or -1 if the header has none."""
    application = fields[application_field]
    task = fields[application_field + 1]
    thread = fields[application_field + 2]
    if not 0 < application < len(first_task):
        return -1
    if not 0 < task <= first_task[application] - first_task[application - 1]:
        return -1
    task_index = first_task[application - 1] + task - 1
    if not 0 < thread <= first_thread[task_index + 1] - first_thread[task_index]:
        return -1
    return int(first_thread[task_index] + thread - 1)


@helper
def is_valid_state(fields: Array, field_count: int) -> bool:
    if field_count != STATE_FIELDS:
        return False
    return bool(fields[STATE_FIELD] >= 0 and fields[STATE_END_FIELD] >= fields[TIME_FIELD])


@helper
def receiver_of(fields: Array, field_count: int, first_task: Array, first_thread: Array) -> int:
    """Returns the location that receives a message, or -1 if the record is no valid message."""
    if field_count < MESSAGE_FIELDS or min(fields[POST_TIME_FIELD], fields[RECEIVE_TIME_FIELD]) < 0:
        return -1
    return thread_at(fields, RECEIVER_APPLICATION_FIELD, first_task, first_thread)
