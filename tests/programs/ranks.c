// An MPI program whose rank N holds 30 + 20 N MiB while all ranks exchange sums.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank = 0;
  int sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const size_t size = (size_t)(30 + 20 * rank) << 20;
  char* held = memset(malloc(size), 1, size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  sleep(2);
  MPI_Finalize();
  return sum > 0 && held[size - 1] == 1 ? 0 : 1;
}
