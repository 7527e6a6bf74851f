# SPDX-License-Identifier: BSD-3-Clause
#
# For Lmod and Environment Modules. Installing sets ucx, bindir and mandir above.
# The last two are relative to this file, so link to it instead of copying it.

set here [file dirname [file dirname [file normalize $ModulesCurrentModulefile/x]]]
set bindir [file normalize $here/$bindir]
set mandir [file normalize $here/$mandir]

module-whatis "xrcinline, a transport for UCX $ucx"

proc ModulesHelp {} {
    puts stderr "Open MPI's mpirun now runs jobs over xrcinline within each node."
    puts stderr "With another launcher, such as srun, put xrcinline-run before it."
    puts stderr "See xrcinline-run(1)."
}

conflict xrcinline
prepend-path PATH $bindir
prepend-path MANPATH $mandir

# Open MPI 4 and 5 start each rank through these, so no other program preloads anything.
prepend-path --delim " " OMPI_MCA_orte_fork_agent $bindir/xrcinline-run
prepend-path --delim " " PRTE_MCA_odls_base_exec_agent $bindir/xrcinline-run
