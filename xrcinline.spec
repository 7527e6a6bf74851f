# SPDX-License-Identifier: BSD-3-Clause
#
# No package has UCX's internal headers, so name the source of the installed UCX:
#   rpmbuild -tb --define 'ucx_src /path/to/ucx-1.x.y' xrcinline-0.3.0.tar.gz

%{!?ucx_prefix: %global ucx_prefix %{_prefix}}
%global ucx_version %(%{ucx_prefix}/bin/ucx_info -v | grep -Eo -m1 '[0-9]+[.][0-9]+[.][0-9]+')

# The libraries are private, and loaded by their paths.
%global __provides_exclude_from ^%{_libdir}/xrcinline/

Name:          xrcinline
Version:       0.3.0
Release:       1%{?dist}
Summary:       Shared-memory and XRC transport plugin for UCX
License:       BSD-3-Clause
Source0:       %{name}-%{version}.tar.gz
BuildRequires: gcc make rdma-core-devel ucx-devel
Requires:      ucx = %{ucx_version}

%description
Carries Open MPI jobs and other UCX programs over shared memory, and over RDMA
adapters with XRC or RC. It changes no job that is not started through
xrcinline-run.

%prep
%setup -q

%build
%configure --with-ucx=%{ucx_prefix} --with-ucx-src=%{?ucx_src} --with-verbs \
    --docdir=%{_docdir}/%{name} MPICC=false
%make_build

%install
%make_install
rm -f %{buildroot}%{_libdir}/xrcinline/*.la

%files
%{_bindir}/xrcinline-info
%{_bindir}/xrcinline-run
%{_bindir}/xrcinline-steps
%{_libdir}/xrcinline/
%{_datadir}/xrcinline/
%{_mandir}/man1/xrcinline-*.1*
%doc %{_docdir}/%{name}/
