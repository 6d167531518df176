# Builds LAMMPS, in a copy of its src folder, with only the styles that in.melt uses. All of them take five minutes.
# MPI is the prefix of an MPI, and OPT the optimization.

STYLES = atom_vec_atomic atom_vec_body atom_vec_ellipsoid atom_vec_hybrid atom_vec_line atom_vec_tri compute_pe compute_pressure \
	compute_temp create_atoms create_box fix_minimize fix_nve info min_cg nbin_standard npair_half_bin_atomonly_newton \
	nstencil_half_bin_3d pair_lj_cut region_block run velocity verlet write_restart \
	$(basename $(wildcard ntopo_*.h))
UNUSED = fix_nh fix_nh_sphere fix_wall gridcomm image
CORE := $(filter-out $(UNUSED),$(basename $(shell grep -L '^.ifdef [A-Z]*_CLASS' $(wildcard [a-z]*.h))))
SOURCES = main.cpp atom_map.cpp $(wildcard fmtlib_*.cpp $(CORE:%=%.cpp)) $(STYLES:%=%.cpp)
CXXFLAGS = $(OPT) -w -pipe -std=c++11 -ffunction-sections -DMPICH_SKIP_MPICXX -DOMPI_SKIP_MPICXX -I$(MPI)/include

lmp: $(SOURCES:.cpp=.o)
	$(CXX) -o $@ $^ -Wl,--gc-sections,--allow-shlib-undefined,-rpath,$(MPI)/lib -L$(MPI)/lib -lmpi

%.o: %.cpp | Common.h.gch
	$(CXX) $(CXXFLAGS) -include Common.h -c $<

# LAMMPS's own scripts list the styles. Its files share most of their headers, which are compiled once.
Common.h.gch:
	sh Make.sh style && sh Make.sh packages && $(MAKE) -f Makefile gitversion lmpinstalledpkgs.h PACKAGEUC=
	for list in style_*.h; do grep -F $(STYLES:%=-e '"%.h"') $$list > chosen; mv chosen $$list; done
	printf '#include "%s"\n' pointers.h error.h memory.h algorithm cmath cstring map > Common.h
	$(CXX) $(CXXFLAGS) -x c++-header Common.h
