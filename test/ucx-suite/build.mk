# SPDX-License-Identifier: BSD-3-Clause
#
# Builds the UCT tests of UCX's source tree in the current folder, from a copy in
# which xrcinline is among the transports. Takes the XI_* variables of the tests.

tests = amo amo_add_xor amo_and_or amo_cswap amo_fadd_fxor amo_fand_for amo_swap \
	event fence flush many2one_am md p2p_am p2p_err p2p_mix p2p_rma peer_failure \
	pending progress uct_ep zcopy_comp

# Each list is compiled as one unit, since the headers take most of the time.
cases     = $(tests:%=uct/test_%) uct/v2/test_uct_query
framework = uct/uct_test uct/uct_p2p_test \
	$(addprefix common/,main mem_buffer test test_helpers) common/googletest/gtest \
	$(addprefix common/googletest/gtest-,death-test filepath matchers port printers \
		test-part typed-test)

ucx-gtest: cases.o framework.o
	$(CXX) -o $@ $^ $(XI_UCX_LDFLAGS) -luct -lucs -lucm -lpthread -ldl

cases.o framework.o: %.o: gtest/copied
	printf '#include "%s.cc"\n' $($*) >$*.cc
	$(CXX) -std=gnu++11 -O0 -w -DHAVE_CONFIG_H -D_GNU_SOURCE -I. -Igtest -Igtest/common \
		$(XI_UCX_CPPFLAGS) -c $*.cc -o $@

# Three fixtures send on a new endpoint and do not expect UCS_ERR_NO_RESOURCE,
# though any send may return it. Ours connect in the background, so the copy
# repeats those three sends. The test of invalidation gets room for a longer key,
# and invalidates its last handle, as in later releases: it would otherwise need
# the handles to share a cached region. No check is changed, no test excluded.
repeat = s/ucs_status_t status = \($(1)[^;]*\);/ucs_status_t status; \
	while ((status = \1) == UCS_ERR_NO_RESOURCE) { progress(); }/

gtest/copied: $(MAKEFILE_LIST)
	rm -rf gtest
	cp -r '$(XI_UCX_SRC)/test/gtest' .
	sed -i '/^#define UCT_TEST_NO_SELF_TLS/a\    xrcinline, \\' gtest/uct/uct_test.h
	sed -i '/UCS_PP_FOREACH(_UCT_MD_INSTANTIATE_TEST_CASE/a\    xrcinline, \\' gtest/uct/test_md.cc
	sed -i -z '$(call repeat,(this->\*send_f)(sender_ep(). sendbuf. sendbuf))' gtest/uct/test_p2p_am.cc
	sed -i -z '$(call repeat,uct_ep_am_zcopy)' gtest/uct/test_pending.cc
	sed -i 's/(test->\*m_send)(.*);/while (& == UCS_ERR_NO_RESOURCE) { m_entity.progress(); }/; s/); == UCS/) == UCS/' \
		gtest/uct/test_fence.cc
	sed -i -e '/test_md, invalidate/,/^}/{s/<uint64_t> keys_set/<std::string> keys_set/; s/, &key)/, \&key[0])/' \
		-e 's/(iter & 1) == 0/(mem_reg_count - iter) \& 1/' \
		-e 's/uint64_t key;/std::string key(md_attr().rkey_packed_size, 0);/}' gtest/uct/test_md.cc
	touch $@
