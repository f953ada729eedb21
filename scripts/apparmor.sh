# shellcheck shell=bash disable=SC2154
# Part of ./dev. Ubuntu 24.04 gives working user namespaces only to programs whose AppArmor profile
# allows them. The packaged profile covers an installed bawn; this one covers what ./dev starts.

# allow_user_namespaces ARG...: where that is needed, restarts ./dev ARG... under the profile.
allow_user_namespaces() {
    local restriction=/proc/sys/kernel/apparmor_restrict_unprivileged_userns name
    [[ -r $restriction && $(<"$restriction") == 1 ]] || return 0
    [[ $(</proc/self/attr/current) != bawn-dev-* ]] || return 0
    [[ -z ${BAWN_DEV_PROFILE:-} ]] || die "the AppArmor profile did not attach to $root/dev"
    name=bawn-dev-$(cksum <<<"$root" | cut -d' ' -f1)
    say "allowing user namespaces for $root/dev until the next boot (AppArmor profile $name)"
    printf 'abi <abi/4.0>,\nprofile %s "%s" flags=(unconfined) {\n  userns,\n}\n' \
        "$name" "$root/dev" | as_root apparmor_parser --replace --skip-cache >&2
    BAWN_DEV_PROFILE=$name exec "$root/dev" "$@"
}
