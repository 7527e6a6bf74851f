# SPDX-License-Identifier: BSD-3-Clause
#
# The fuzzers, in a tree that was built with clang's sanitizers. Takes the XI_*
# variables of the tests, CC, and the names of the fuzzers as its goals.

module  = src/uct/ib/xrcinline
objects = $(filter-out $(module)/loader/%, \
	$(wildcard $(addsuffix /.libs/*.o,src/os src/launch src/queue $(module)/* $(module)/*/*)))
flags   = -g -O1 -D_GNU_SOURCE -I. -I$(XI_SRCDIR)/src $(XI_UCX_CPPFLAGS)
verbs   = $(if $(filter y,$(XI_HAS_VERBS)),-lrdmacm -libverbs)

vpath %.c $(XI_SRCDIR)/test/fuzz $(XI_SRCDIR)/test/node

.SECONDARY:
fuzz-%: %.o fuzz.o inputs.o node.o $(objects)
	$(CC) -fsanitize=fuzzer -o $@ $^ $(XI_UCX_LDFLAGS) -lucp -luct -lucs -lm $(verbs)

%.o: %.c $(objects)
	$(CC) $(flags) -c -o $@ $<
