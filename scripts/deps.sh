# shellcheck shell=bash disable=SC2154
# Part of ./dev: installs what tests/deps/*.txt list. docs/dev/development.md has the format.

# tests/lab/paths.py has the same rule. Root's cache is outside its home so that the tests'
# unprivileged user can read it.
if ((EUID == 0)); then
    tools=${BAWN_TOOLS:-/var/cache/bawn-dev}
else
    tools=${BAWN_TOOLS:-${HOME:-}/.cache/bawn-dev}
fi

lists=("$root"/tests/deps/*.txt)

# listed KIND...: the names on lines of those kinds.
listed() {
    awk -v kinds=" $* " 'NF > 1 && index(kinds, " " $1 " ") { print $2 }' "${lists[@]}" |
        sort -u
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo: $*"
    fi
}

# A package counts as installed if another provides it, as some builds of Node.js do for npm.
installed_packages() {
    # shellcheck disable=SC2016
    dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides}\n' |
        sed -n 's/^installed //p' | tr ',' '\n' | awk 'NF { print $1 }' | sort -u
}

# The tests start their own web, ssh and database servers. Debian would enable each on the machine
# as it is installed, unless a preset says otherwise.
install_without_services() {
    local preset=/run/systemd/system-preset/00-bawn-dev.preset status=0
    if [[ -d /run/systemd/system ]]; then
        echo 'disable *' | as_root install -D -m 644 /dev/stdin "$preset"
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -q \
        --no-install-recommends "$@" || status=$?
    [[ ! -e $preset ]] || as_root rm "$preset"
    return "$status"
}

# install_packages KIND...
install_packages() {
    local missing
    if ! command -v dpkg-query >/dev/null; then
        command -v cmake >/dev/null && return
        die "this is not Debian or Ubuntu; install the equivalents of: $(listed "$@" | xargs)"
    fi
    mapfile -t missing < <(comm -23 <(listed "$@") <(installed_packages))
    ((${#missing[@]} > 0)) || return 0
    say "installing ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    as_root apt-get update -qq >&2 </dev/null || say "going on with the package lists as they are"
    (quietly install_without_services "${missing[@]}") ||
        die "have root run this, then try again: apt-get install --no-install-recommends ${missing[*]}"
}

# Each conda package has a prefix of its own, so that their dependencies cannot conflict.
install_conda() {
    local spec prefix
    for spec in $(listed conda); do
        prefix=$tools/conda/${spec%%=*}
        [[ $(cat "$prefix/.installed" 2>/dev/null) != "$spec" ]] || continue
        if ! command -v micromamba >/dev/null; then
            say "no micromamba, so tests that need $spec will be skipped"
            continue
        fi
        say "installing $spec from conda-forge"
        rm -rf "$prefix"
        quietly micromamba create -y -q -r "$tools/mamba" -p "$prefix" --override-channels \
            -c conda-forge "$spec"
        echo "$spec" >"$prefix/.installed"
    done
}

install_npm() {
    local specs
    mapfile -t specs < <(listed npm)
    [[ $(cat "$tools/npm/.installed" 2>/dev/null) != "${specs[*]}" ]] || return 0
    say "installing ${specs[*]} from npm"
    mkdir -p "$tools/npm"
    PATH=$tools/conda/nodejs/bin:$PATH quietly npm install --prefix "$tools/npm" --save-exact \
        --no-audit --no-fund "${specs[@]}"
    echo "${specs[*]}" >"$tools/npm/.installed"
}

# For a package that the tests only read, whose dependencies are large.
unpack_npm() {
    local spec prefix
    for spec in $(listed npm-files); do
        prefix=$tools/npm-files/${spec%@*}
        [[ $(cat "$prefix/.installed" 2>/dev/null) != "$spec" ]] || continue
        say "unpacking $spec from npm"
        rm -rf "$prefix"
        mkdir -p "$prefix"
        (cd "$prefix" && PATH=$tools/conda/nodejs/bin:$PATH quietly npm pack "$spec")
        quietly tar -xzf "$prefix"/*.tgz -C "$prefix" --strip-components=1
        rm "$prefix"/*.tgz
        echo "$spec" >"$prefix/.installed"
    done
}

# What installing would do for the kernels unpacked in a directory. Newer packages keep the image
# beside the modules.
prepare_kernels() {
    local modules
    for modules in "$1"/lib/modules/*; do
        [[ -d $modules ]] || continue
        quietly /sbin/depmod --basedir "$1" "${modules##*/}"
        [[ ! -e $modules/vmlinuz ]] || install -D "$modules/vmlinuz" "$1/boot/vmlinuz-${modules##*/}"
    done
}

# For what must not be installed, such as a kernel. A kernel's package only names the real one.
unpack_packages() {
    local name real prefix
    for name in $(listed unpack); do
        prefix=$tools/unpacked/$name
        [[ ! -e $prefix/.installed ]] || continue
        [[ -n $(apt-cache show "$name" 2>/dev/null) ]] || as_root apt-get update -qq >&2 </dev/null ||
            true
        real=$(apt-cache depends "$name" 2>/dev/null | awk '$2 ~ /^linux-image-/ { print $2; exit }')
        real=${real:-$name}
        if [[ -z $(apt-cache show "$real" 2>/dev/null) ]]; then
            say "this system has no package $name, so tests that need it will be skipped"
            continue
        fi
        say "unpacking $real"
        rm -rf "$prefix"
        mkdir -p "$prefix"
        (cd "$prefix" && quietly apt-get download "$real")
        quietly dpkg-deb --extract "$prefix"/*.deb "$prefix"
        rm "$prefix"/*.deb
        [[ ! -d $prefix/usr/lib/modules || -e $prefix/lib ]] || ln -s usr/lib "$prefix/lib"
        prepare_kernels "$prefix"
        echo "$real" >"$prefix/.installed"
    done
}

# unpack_foreign DIRECTORY ARCHITECTURE SUITE PACKAGE...: Debian's packages and all that they depend
# on, from this machine's mirror. No script of theirs is run. SUITE is "" for this machine's.
unpack_foreign() {
    local prefix=$1 state=$1.apt architecture=$2 suite=$3 package mirror
    shift 3
    [[ $(cat "$prefix/.installed" 2>/dev/null) != "$*" ]] || return 0
    say "unpacking packages for $architecture $suite in $prefix"
    rm -rf "$prefix" "$state"
    mkdir -p "$prefix"/usr/{bin,sbin,lib,lib64} "$state"/{lists,archives}/partial
    ln -s usr/{bin,sbin,lib,lib64} "$prefix"
    touch "$state/status"
    local apt=(apt-get -q -o "Dir::State=$state" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state" -o "APT::Architecture=$architecture"
        -o "APT::Architectures=$architecture")
    if [[ $suite ]]; then
        # shellcheck disable=SC2016
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -1)
        echo "deb $mirror $suite main" >"$state/sources.list"
        apt+=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-)
    fi
    quietly "${apt[@]}" update
    quietly "${apt[@]}" install -y --download-only --no-install-recommends "$@"
    for package in "$state"/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -xC "$prefix" --keep-directory-symlink
    done
    rm -rf "$state"
    echo "$*" >"$prefix/.installed"
}

unpack_for_aarch64() {
    # shellcheck disable=SC2046
    unpack_foreign "$tools/aarch64/sysroot" arm64 "" $(listed build | grep -e -dev)
}

unpack_other_systems() {
    unpack_foreign "$tools/roots/bookworm" amd64 bookworm libc-bin
    unpack_foreign "$tools/roots/unstable" amd64 unstable libc-bin
    unpack_foreign "$tools/roots/new-kernel" amd64 unstable linux-image-cloud-amd64
    prepare_kernels "$tools/roots/new-kernel"
    # shellcheck disable=SC2046
    unpack_foreign "$tools/aarch64/root" arm64 "" $(listed aarch64)
}

# into_tool_cache INSTALLER...
into_tool_cache() (
    umask 022
    mkdir -p "$tools"
    exec 9<"$tools"
    flock 9
    for installer in "$@"; do
        "$installer"
    done
)

install_everything() {
    install_packages build unit package apt
    into_tool_cache install_conda install_npm unpack_npm unpack_packages
}

# Kubernetes is large, so no other command reads its list.
install_for_cluster() {
    lists+=("$root/tests/cluster/deps.txt")
    install_packages build apt
    into_tool_cache install_conda unpack_packages
}

# The default tests need no container engine and no virtual machine.
leave_out_engines() {
    local list kept=()
    for list in "${lists[@]}"; do
        [[ $list == */boundaries.txt || $list == */vm.txt ]] || kept+=("$list")
    done
    lists=("${kept[@]}")
}
