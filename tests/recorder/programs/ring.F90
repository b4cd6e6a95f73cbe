! MPI_MODULE and REQUEST_TYPE are given on the command line.
module kernels
contains
  subroutine pass_on(rank)
    use MPI_MODULE
    integer :: rank, data(5), error
    REQUEST_TYPE :: request
    if (rank == 0) call MPI_Send(data, 5, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, error)
    if (rank == 1) call MPI_Irecv(data, 5, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, request, error)
    if (rank == 1) call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Allreduce(MPI_IN_PLACE, data, 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end subroutine
end module

program ring
  use MPI_MODULE
  use kernels
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call tracetune_begin("phase")
  call pass_on(rank)
  call tracetune_end()
  call MPI_Finalize(error)
end program
