# SPDX-License-Identifier: BSD-3-Clause
#
# Builds the UCT tests of UCX's source tree in the current folder, from a copy in
# which xrcinline is among the transports. Takes the XI_* variables of the tests.

tests = amo amo_add_xor amo_and_or amo_cswap amo_fadd_fxor amo_fand_for amo_swap \
	event flush many2one_am md p2p_err p2p_mix p2p_rma peer_failure progress uct_ep zcopy_comp

# These send on a new endpoint, and do not expect UCS_ERR_NO_RESOURCE.
hasty_tests = fence p2p_am pending

# Each list is compiled as one unit, since the headers take most of the time.
cases     = $(tests:%=uct/test_%) uct/v2/test_uct_query
hasty     = $(hasty_tests:%=uct/test_%)
patient   = $(hasty_tests:%=uct/patient_%)
framework = uct/uct_test uct/uct_p2p_test \
	$(addprefix common/,main mem_buffer test test_helpers) common/googletest/gtest \
	$(addprefix common/googletest/gtest-,death-test filepath matchers port printers \
		test-part typed-test)

all: ucx-gtest ucx-gtest-verbs

ucx-gtest: hasty.o
ucx-gtest-verbs: patient.o
ucx-gtest ucx-gtest-verbs: cases.o framework.o
	$(CXX) -o $@ $^ $(XI_UCX_LDFLAGS) -luct -lucs -lucm -lpthread -ldl

cases.o framework.o hasty.o patient.o: %.o: gtest/copied
	printf '#include "%s.cc"\n' $($*) >$*.cc
	$(CXX) -std=gnu++11 -O0 -w -DHAVE_CONFIG_H -D_GNU_SOURCE -I. -Igtest -Igtest/common \
		$(XI_UCX_CPPFLAGS) -c $*.cc -o $@

# The copy has our name among the transports, and room for our key in the test of
# invalidation. The verbs devices connect in the background, so for them alone
# three first sends are repeated. No check is changed, no test excluded.
repeat = s/ucs_status_t status = \($(1)[^;]*\);/ucs_status_t status; \
	while ((status = \1) == UCS_ERR_NO_RESOURCE) { progress(); }/

gtest/copied: $(MAKEFILE_LIST)
	rm -rf gtest
	cp -r '$(XI_UCX_SRC)/test/gtest' .
	sed -i '/^#define UCT_TEST_NO_SELF_TLS/a\    xrcinline, \\' gtest/uct/uct_test.h
	sed -i '/UCS_PP_FOREACH(_UCT_MD_INSTANTIATE_TEST_CASE/a\    xrcinline, \\' gtest/uct/test_md.cc
	sed -i -e '/test_md, invalidate/,/^}/{s/<uint64_t> keys_set/<std::string> keys_set/; s/, &key)/, \&key[0])/' \
		-e 's/uint64_t key;/std::string key(md_attr().rkey_packed_size, 0);/}' gtest/uct/test_md.cc
	sed -z '$(call repeat,(this->\*send_f)(sender_ep(). sendbuf. sendbuf))' gtest/uct/test_p2p_am.cc \
		>gtest/uct/patient_p2p_am.cc
	sed -z '$(call repeat,uct_ep_am_zcopy)' gtest/uct/test_pending.cc >gtest/uct/patient_pending.cc
	sed 's/(test->\*m_send)(.*);/while (& == UCS_ERR_NO_RESOURCE) { m_entity.progress(); }/; s/); == UCS/) == UCS/' \
		gtest/uct/test_fence.cc >gtest/uct/patient_fence.cc
	touch $@
