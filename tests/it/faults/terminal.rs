//! The status line and emphasis, which are for a terminal only.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use nix::sys::signal::Signal;

use super::{load, load_in_shell};

const FLAGS: &str = "--null-server -S -R 100 -T";

#[test]
fn a_terminal_shows_progress_until_the_summary() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let name = nix::unistd::ttyname(&terminal.slave).unwrap();
    let program = load_in_shell(r#"exec "$@" 2>"$TERMINAL""#, &format!("{FLAGS} 100"));
    let mut running = program.env("TERMINAL", name).spawn();
    let (mut screen, mut shown) = (File::from(terminal.master), String::new());
    let mut read_until = |text: &str| {
        while !shown.contains(text) {
            let mut bytes = [0; 256];
            let len = screen.read(&mut bytes).unwrap();
            shown += &String::from_utf8_lossy(&bytes[..len]);
        }
    };
    // Once the program has the only other end, its exit ends the wait.
    running.wait_for_stdout("rawbench");
    drop(terminal.slave);
    read_until(" s of 100 s: ");
    running.signal(Signal::SIGINT);
    read_until("\r\x1b[Krawbench: stopping");
    running.wait().assert_code(130).assert_stdout_has("tps = ");
}

#[test]
fn a_terminal_gets_emphasis_unless_no_color_is_set() {
    for (no_color, has_emphasis) in [("", true), ("1", false)] {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let name = nix::unistd::ttyname(&terminal.slave).unwrap();
        let program = load_in_shell(r#"exec "$@" >"$TERMINAL""#, "--null-server -S -t 1");
        let program = program.env("TERMINAL", name).env("TERM", "xterm").env("NO_COLOR", no_color);
        program.run().assert_success();
        let mut lines = BufReader::new(File::from(terminal.master)).lines().map(Result::unwrap);
        let headline = lines.find(|line| line.contains("throughput")).unwrap();
        assert_eq!(headline.contains('\x1b'), has_emphasis, "{headline:?}");
    }
}

#[test]
fn a_file_gets_no_status_line() {
    load(&format!("{FLAGS} 1")).run().assert_success().assert_lacks(" s of ").assert_lacks("\r");
}
