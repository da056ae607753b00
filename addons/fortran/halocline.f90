!> All of Halocline for Fortran. docs/fortran.md explains it.
module halocline
  use halocline_types
  use halocline_comms
  use halocline_collectives
  use halocline_geometry
  use halocline_fields
  implicit none (type, external)
  public
end module halocline
