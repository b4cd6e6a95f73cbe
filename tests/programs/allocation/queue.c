/* A queue that gets each of its nodes from malloc. The twin takes them from a ring. */
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 500, ROUNDS = 30000 };

struct node {
    struct node *next;
    long value;
};

#ifdef MENDED
static struct node ring[LENGTH];
#define malloc(size) (&ring[i])
#define free(node)
#endif

int main(void) {
    long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct node *head = NULL;
        for (int i = 0; i < LENGTH; i++) {
            struct node *node = malloc(sizeof *node); /* CAUSE */
            node->next = head;
            node->value = i ^ round;
            head = node;
        }
        while (head) {
            struct node *next = head->next;
            sum += head->value;
            free(head);
            head = next;
        }
    }
    printf("%ld\n", sum);
}
