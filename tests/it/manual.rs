//! `--help`, `completions` and `man`.

use crate::support::{Program, rawbench};

fn printed(arguments: &[&str]) -> String {
    rawbench(arguments).run().assert_success().stdout.clone()
}

fn long_options(help: &str) -> Vec<&str> {
    let listing = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    let words =
        listing.filter_map(|line| line.split([' ', '[']).find(|word| word.starts_with("--")));
    words.collect()
}

fn subcommands(help: &str) -> Vec<&str> {
    let lines = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let listed = lines.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    listed.filter_map(|line| line.split_whitespace().next()).collect()
}

#[test]
fn every_command_has_examples_and_a_page_with_all_its_options() {
    let main_help = printed(&["--help"]);
    let names = subcommands(&main_help);
    assert!(names.contains(&"report") && long_options(&main_help).contains(&"--start-at"));
    for command in names.iter().map(std::slice::from_ref).chain([&[][..]]) {
        let help = printed(&[command, &["--help"]].concat());
        let page = printed(&[&["man"], command].concat()).replace("\\-", "-");
        assert!(help.contains("\nExamples:\n") && page.contains(".SH EXAMPLES"), "{help}");
        for option in long_options(&help) {
            assert!(page.contains(option), "the page of {command:?} lacks {option}");
        }
    }
    rawbench(["man", "nothing"]).run().assert_code(1).assert_stderr_has("no subcommand");
}

#[test]
fn bash_completes_options_and_subcommands() {
    let script = printed(&["completions", "bash"]);
    let complete = |word: &str| {
        let line = format!(
            "source ./script; COMP_WORDS=(rawbench {word}); COMP_CWORD=1; \
             _rawbench rawbench {word} rawbench; echo ${{COMPREPLY[*]}}"
        );
        Program::new("bash").args(["-c", &line]).file("script", &script).run().stdout
    };
    assert_eq!(complete("--pipel"), "--pipeline\n");
    assert_eq!(complete("mer"), "merge\n");
    for shell in ["zsh", "fish"] {
        assert!(printed(&["completions", shell]).contains("start-at"), "{shell}");
    }
}
