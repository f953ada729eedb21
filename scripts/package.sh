# shellcheck shell=bash disable=SC2154
# Part of ./dev: makes the packages, in build-release/.

# static_prefix ARCH: builds bawn for x86_64 or aarch64, and installs it in build-static-ARCH/prefix.
static_prefix() {
    local tree=build-static-$1 options=()
    if [[ $1 != "$(uname -m)" ]]; then
        lists+=("$root/packaging/aarch64.txt")
        install_packages apt
        into_tool_cache unpack_for_aarch64
        export BAWN_SYSROOT=$tools/aarch64/sysroot
        options=(--toolchain "$root/cmake/aarch64.cmake")
    fi
    build "$tree" -DBAWN_STATIC=ON -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-O2 \
        "${options[@]}"
    rm -rf "${root:?}/$tree/prefix"
    quietly cmake --install "$root/$tree" --strip --prefix "$root/$tree/prefix"
}

package_tarball() {
    local name=bawn-$version-linux-$1
    static_prefix "$1"
    tar -C "$root/build-static-$1" -czf "$out/$name.tar.gz" --owner=0 --group=0 --sort=name \
        --transform "s,^prefix,$name,S" prefix
}

# copy_prefix DIRECTORY: what a run needs of this machine's static build. These formats have no links.
copy_prefix() {
    cp -r "$root/build-static-$(uname -m)/prefix" "$1/prefix"
    rm -r "$1"/prefix/share/{doc,man,zsh,fish,bash-completion} "$1/prefix/bin/bawn-shell"
}

package_npm() {
    local stage=$out/npm modules=$tools/npm/node_modules cpu=x64
    local PATH=$tools/conda/nodejs/bin:$PATH
    [[ $(uname -m) == x86_64 ]] || cpu=arm64
    rm -rf "$stage"
    quietly "$modules/.bin/tsc" -p "$root/clients/node" --typeRoots "$modules/@types" \
        --outDir "$stage"
    cp -r "$root"/{clients/node/package.json,{README,CHANGELOG,SECURITY}.md,LICENSE,docs} "$stage"
    copy_prefix "$stage"
    (cd "$stage" && quietly npm pkg set version="$version" "cpu[0]=$cpu" &&
        quietly npm pack --pack-destination "$out")
}

package_wheel() {
    local stage=$out/wheel arch
    local info=$stage/bawn-$version.dist-info
    arch=$(uname -m)
    rm -rf "$stage"
    mkdir -p "$info" "$stage/bawn"
    cp "$root"/clients/python/bawn/{*.py,py.typed} "$stage/bawn"
    copy_prefix "$stage/bawn"
    cp "$root/LICENSE" "$info"
    printf '%s\n' "Metadata-Version: 2.1" "Name: bawn" "Version: $version" \
        "Summary: A sandbox for coding agents, for Linux" "Requires-Python: >=3.9" >"$info/METADATA"
    printf '%s\n' "Wheel-Version: 1.0" "Generator: bawn" "Root-Is-Purelib: false" \
        "Tag: py3-none-"{manylinux_2_17,musllinux_1_1}"_$arch" >"$info/WHEEL"
    printf '%s\n' "[console_scripts]" "bawn = bawn.__main__:main" >"$info/entry_points.txt"
    quietly "${python[@]}" -m wheel pack --dest-dir "$out" "$stage"
}

# make_packages KIND...: deb, tarball, static (that, the npm package and the wheel), aarch64.
make_packages() {
    local kind out=$root/build-release version
    version=$(sed -n 's/^project(bawn VERSION \([^ ]*\).*/\1/p' "$root/CMakeLists.txt")
    install_packages build package
    mkdir -p "$out"
    for kind in "$@"; do
        case $kind in
        deb)
            build build-release
            quietly cpack --config "$out/CPackConfig.cmake" -B "$out"
            ;;
        static)
            into_tool_cache install_conda install_npm
            package_tarball "$(uname -m)"
            package_npm
            package_wheel
            ;;
        tarball) package_tarball "$(uname -m)" ;;
        aarch64) package_tarball aarch64 ;;
        *) die "a package is deb, tarball, static or aarch64, not '$kind'" ;;
        esac
    done
    find "$out" -maxdepth 1 -name 'bawn[-_]*' -type f | sort
}
