# packaging/pack fills in the version.
# Fedora and EL ship no static inih. Where there is one, build --with static.
%bcond_with static

Name:           cgleash
Version:        @VERSION@
Release:        1%{?dist}
Summary:        Run a job under a memory limit, and report why it ended
License:        MIT
Source0:        cgleash-%{version}.tgz
BuildRequires:  cmake >= 3.20, gcc-c++, make, pkgconfig
BuildRequires:  fmt-devel >= 8.1, inih-devel, json-devel >= 3.9, libcsv-devel
BuildRequires:  cxxopts-devel >= 2.2, libcap-ng-devel
%if %{with static}
BuildRequires:  libcap-ng-static
%endif

%description
cgleash starts a job in a delegated cgroup with hard and soft memory limits and
swap off. It tells a kill at the job's own limit from one at an enclosing limit,
from the machine running out and from a plain SIGKILL, measures what the job
needed without its page cache, and says what to ask for next time.

%prep
%setup -q

%build
%{?set_build_flags}
cmake -B build -DBUILD_TESTING=OFF -DCGLEASH_STATIC=%{with static} -DCGLEASH_CONFIG_DIR=%{_sysconfdir}/cgleash \
  -DCGLEASH_SPANK=OFF -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBEXECDIR=%{_libexecdir}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
install -D -m644 packaging/cgleash.conf %{buildroot}%{_sysconfdir}/cgleash/cgleash.conf
install -d %{buildroot}%{_sysconfdir}/cgleash/conf.d

%files
%dir %{_sysconfdir}/cgleash
%dir %{_sysconfdir}/cgleash/conf.d
%config(noreplace) %{_sysconfdir}/cgleash/cgleash.conf
%{_bindir}/cgleash
%{_bindir}/cgleash-fit
%{_bindir}/cgleash-report
%{_bindir}/cgleash-condor
%{_libexecdir}/cgleash/
%{_datadir}/cgleash/
%{_datadir}/bash-completion/completions/cgleash*
%{_datadir}/zsh/site-functions/_cgleash*
%{_mandir}/man[158]/cgleash*
%doc %{_datadir}/doc/cgleash/
