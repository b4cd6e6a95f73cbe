! Every element is divided by the same two numbers.
program scaling
  implicit none
  integer, parameter :: count = 1500
  double precision :: mass(count), density(count), volume, unit
  integer :: round, i

  mass = 2
  density = 0
  do round = 1, 150000
    volume = 1 + round + command_argument_count()
    unit = 3 + density(mod(round, count) + 1)
#ifdef MENDED
    unit = 1 / (volume * unit)
#endif
    do i = 1, count ! CAUSE
#ifdef MENDED
      density(i) = mass(i) * unit
#else
      density(i) = mass(i) / volume / unit
#endif
    end do
    mass(mod(round, count) + 1) = round
  end do
  print *, density(9)
end program
