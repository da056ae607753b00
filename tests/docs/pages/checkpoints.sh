# shellcheck shell=bash
# Reads the file that checkpoints.c has written, with Debian's h5py.
/usr/bin/python3 -c 'import h5py' || exit 77
{
  cat h5py-and-paraview.1
  echo 'assert time == 0.5 and density.shape == (4, 6, 8) and (density == 2).all()'
} | /usr/bin/python3
