from tracetune.views.code.colouring import coloured


def test_a_long_file_keeps_its_lines_and_is_coloured_where_it_matters():
    lines = [f"int value_{number};" if number % 50 else "" for number in range(1, 5002)]
    tokens = coloured("long.c", "\n".join(lines) + "\n", [4001])
    assert ["".join(part for _, part in line) for line in tokens] == lines
    assert [part for _, part in tokens[4000]] == ["int", " ", "value_4001", ";"]
    assert len(tokens[10]) == 1
