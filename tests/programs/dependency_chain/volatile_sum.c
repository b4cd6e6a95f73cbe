/* No flag lets a compiler reorder the accesses to a volatile variable. */
int main(void) {
    volatile double sum = 0;
    for (int i = 0; i < 150000000; i++) /* CAUSE */
        sum += i;
    return sum < 0;
}
