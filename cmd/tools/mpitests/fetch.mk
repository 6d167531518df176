# What libmpi is tested with. All of it comes from packages and is unpacked in $(CACHE), so it takes no root.

APT_DIR = $(CACHE)/apt
APT = apt-get -qq -o Dir::Etc::SourceList=$(APT_DIR)/parts/main.list -o Dir::Etc::SourceParts=$(APT_DIR)/parts \
	-o Dir::State::Lists=$(APT_DIR)/lists -o Dir::Cache=$(APT_DIR) -o APT::Sandbox::User=$$(id -un) -o Acquire::Languages=none
SUITE = $(CACHE)/mpich-tests

# The system's Debian mirrors, with their source packages.
$(APT_DIR)/updated:
	mkdir -p $(@D)/parts $(@D)/lists/partial $(@D)/archives/partial
	if [ -f /etc/apt/sources.list.d/debian.sources ]; then \
		sed 's/^Types:.*/Types: deb deb-src/' /etc/apt/sources.list.d/debian.sources > $(@D)/parts/debian.sources; \
	else sed -n '/^deb /{p; s/^deb/deb-src/p}' /etc/apt/sources.list > $(@D)/parts/debian.list; fi
	$(APT) update
	touch $@

# unpack_source,PACKAGE,FOLDER,DEPTH unpacks one folder of a source package into the target's folder.
unpack_source = rm -rf $(@D) && mkdir -p $(@D) && cd $(@D) && $(APT) source --download-only $(1) && \
	tar -xf $(1)_*.orig.tar.* --strip-components=$(3) --no-wildcards-match-slash --wildcards '*/$(2)' && rm $(1)_*

# These stand in for the suite's configure script, which takes longer than the tests.
SUITE_HAS = STDARG_H STDINT_H STDLIB_H STRING_H STRINGS_H SYS_TIME_H SYS_RESOURCE_H SYS_TYPES_H UNISTD_H PTHREAD_H \
	GETRUSAGE MPI_INTEGER16 MPI_IO MPI_WIN_CREATE LONG_DOUBLE LONG_LONG _BOOL FLOAT__COMPLEX DOUBLE__COMPLEX LONG_DOUBLE__COMPLEX
SUITE_DEFINES = $(SUITE_HAS:%='HAVE_% 1') 'USE_LONG_DOUBLE_COMPLEX 1' 'USE_STRICT_MPI 1' 'MPIO_USES_MPI_REQUEST 1' \
	'POINTERINT_t long' 'SIZEOF_INT 4' 'SIZEOF_LONG 8' 'SIZEOF_LONG_LONG 8' 'SIZEOF_MPI_OFFSET 8' 'SIZEOF_SHORT 2' \
	'SIZEOF_VOID_P 8' 'THREAD_PACKAGE_NAME THREAD_PACKAGE_POSIX'

# MPICH's tests, with the code that they share compiled. The runner compiles each test when it is first wanted.
$(SUITE)/libmtest.a: | $(APT_DIR)/updated $(MPICH)/bin/mpiexec
	$(call unpack_source,mpich,test/mpi,3)
	printf '#define %s\n' $(SUITE_DEFINES) | tee $(@D)/dtpools/dtpoolsconf.h > $(@D)/include/mpitestconf.h
	cd $(@D) && bash maint/gentests_dtp.sh --with-dtpools-datatypes=MPI_INT,MPI_INT:4+MPI_DOUBLE:8 > /dev/null
	cd $(@D) && $(CC) -c -w -O1 -ffunction-sections -Iinclude -Idtpools/include -I$(MPICH)/include \
		util/mtest.c util/mtest_common.c util/mtest_single.c util/mtest_thread.c util/dtypes.c dtpools/src/*.c
	cd $(@D) && $(AR) rcs libmtest.a mtest.o mtest_common.o dtypes.o dtpools*.o

DEBIAN = $(CACHE)/mpich-programs
DEBIAN_PACKAGES = netpipe-mpich2 scalapack-mpi-test scalapack-test-common libscalapack-mpich2.2 libmpich12 \
	libblas3 liblapack3 libgfortran5 libquadmath0

# MPICH's Fortran library is kept and its C library is removed, so these programs can run on nothing but libmpi.
$(DEBIAN)/lib: | $(APT_DIR)/updated
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && $(APT) download $(DEBIAN_PACKAGES) && for deb in *.deb; do dpkg -x $$deb . && rm $$deb || exit; done
	cd $(@D) && rm usr/lib/*/libmpich.so.* && ln -s usr/lib/*-linux-gnu lib

MPI4PY_VERSION = 4.1.2
PYTHON = $(CACHE)/mpi4py-$(MPI4PY_VERSION)/bin/python

$(PYTHON): | $(MPICH)/bin/mpiexec
	$(call conda,$(dir $(@D)),mpi4py=$(MPI4PY_VERSION) python=3.12 mpich=$(MPICH_VERSION) numpy)

$(CACHE)/lammps-src/main.cpp: | $(APT_DIR)/updated
	$(call unpack_source,lammps,src,2)

# lammps,PREFIX,OPTIMIZATION builds LAMMPS with the MPI at a prefix.
lammps = rm -rf $(@D) && cp -r $(CACHE)/lammps-src $(@D) && \
	$(MAKE) -s -C $(@D) -f $(CURDIR)/cmd/tools/mpitests/lammps.mk MPI=$(1) OPT=$(2)

$(CACHE)/lammps-mpich-O%/lmp: | $(CACHE)/lammps-src/main.cpp $(MPICH)/bin/mpiexec
	+$(call lammps,$(MPICH),-O$*)

$(CACHE)/lammps-openmpi-O%/lmp: | $(CACHE)/lammps-src/main.cpp $(OPENMPI)/bin/mpirun
	+$(call lammps,$(OPENMPI),-O$*)
