// A parallel region with a shared loop, its closing barrier, and a critical section.
int sum_below(int limit) {
    int total = 0;
#pragma omp parallel num_threads(3)
    {
        int share = 0;
#pragma omp for schedule(dynamic, 4)
        for (int i = 0; i < limit; i++)
            share += i;
#pragma omp critical
        total += share;
    }
    return total;
}
