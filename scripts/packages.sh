# Sourced by the other scripts: installing what is missing.

die() {
    echo "$0: $*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

apt_install() {
    have apt-get || die "install these, or your system's equivalents, and run this again: $*"
    echo "$0: installing $*" >&2
    sudo=
    [ "$(id -u)" -eq 0 ] || sudo=sudo
    # Stale lists may still do, and the installation says so if they do not.
    $sudo apt-get update -qq </dev/null >&2 || true
    $sudo env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "$@" </dev/null >&2
}

# Prints the bin directory of the system's PostgreSQL server, or nothing.
system_bindir() {
    for dir in "$(pg_config --bindir 2>/dev/null)" \
        $(ls -d /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/local/pgsql/bin \
            /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin 2>/dev/null | sort -rV) \
        "$(dirname "$(command -v postgres)")"; do
        if [ -x "$dir/postgres" ] && [ -x "$dir/initdb" ]; then
            echo "$dir"
            return
        fi
    done
}

need_cargo() {
    have cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    have cargo || die "cargo is missing; install Rust with rustup, and run this again"
    have cc || apt_install build-essential
}
