//! Random expressions, and the random streams.

use std::fmt::Write;

use fastrand::Rng;

use super::{Arena, Ran, words};

const NUMBERS: &str = "0 1 2 3 7 -1 -5 63 64 1000 0.5 2.5 3.5 -0.0 1. .25 1e3 1e-7 1e300 :a :b pi() \
    2147483648 9223372036854775807 -9223372036854775808 null";
/// In a template, `N` is a number, `B` a boolean and `A` either.
const NUMERIC: &[&str] = &[
    "N + N",
    "N - N",
    "N * N",
    "N / N",
    "N % N",
    "(N)",
    "- N",
    "+ N",
    "(N | N)",
    "(N & N)",
    "(N # N)",
    "N << N",
    "N >> N",
    "(~ N)",
    "abs(N)",
    "int(N)",
    "double(N)",
    "sqrt(N)",
    "ln(N)",
    "exp(N)",
    "pow(N, N)",
    "mod(N, N)",
    "least(N, N, N)",
    "greatest(N, N)",
    "hash(N)",
    "hash_fnv1a(N, N)",
    "hash_murmur2(N, N)",
    "permute(N, 1000)",
    "permute(N, 77, N)",
    "random(-9, 99)",
    "random(1, N)",
    "random_gaussian(1, 999, 2.5)",
    "random_zipfian(1, 999, 1.5)",
    "random_exponential(1, 999, 3)",
    "case when A then N end",
    "debug(N)",
    "case when A then N when A then N else N end",
];
const BOOLEAN: &[&str] = &[
    "N < N",
    "N <= N",
    "N > N",
    "N >= N",
    "N = N",
    "N <> N",
    "N != N",
    "B and B",
    "B or B",
    "not B",
    "(B)",
    "(A) is null",
    "(A) is not true",
    "(A) is false",
    "(A) notnull",
    "(A) and B",
    "(A) = N",
];

fn expression(rng: &mut Rng, kind: char, depth: u32) -> String {
    let (leaves, templates) = match kind {
        'N' => (NUMBERS, NUMERIC),
        'B' => ("true false true false null :c", BOOLEAN),
        'A' => {
            let kind = if rng.u8(..3) == 0 { 'B' } else { 'N' };
            return expression(rng, kind, depth);
        }
        literal => return literal.into(),
    };
    if depth == 0 || rng.u8(..5) == 0 {
        return rng.choice(words(leaves).collect::<Vec<_>>()).unwrap().into();
    }
    rng.choice(templates).unwrap().chars().map(|c| expression(rng, c, depth - 1)).collect()
}

/// An error ends only its client, so each client gets expressions of its own.
#[test]
fn random_expressions_have_the_same_values_and_errors() {
    let arena = Arena::new();
    for seed in 0..4 {
        let (mut rng, mut script) = (Rng::with_seed(seed), String::new());
        for client in 0..30 {
            writeln!(script, "\\if :client_id = {client}").unwrap();
            for depth in [1, 1, 1, 2, 2, 2, 3, 3, 4, 5] {
                writeln!(script, "\\set x debug({})", expression(&mut rng, 'A', depth)).unwrap();
            }
            script += "\\endif\n";
        }
        let options = format!("-c 30 -t 1 --random-seed {seed} -D a=12 -D b=0x1p-2 -D c=yes");
        let expected = arena.pgbench(&options, &script);
        assert!(expected.output.stderr.matches("debug(").count() > 100, "{}", expected.output);
        let actual = arena.rawbench(&format!("--compat {options}"), &script);
        let [mut expected, mut actual] =
            [&expected, &actual].map(|ran| ran.output.stderr.lines().collect::<Vec<_>>());
        expected.sort();
        actual.sort();
        let difference = expected.iter().zip(&actual).find(|(a, b)| a != b);
        assert!(expected == actual, "seed {seed}: {difference:?}\n{script}");
    }
}

const DRAWS: &str = "\\set a random(1, 100000)\n\\set b random_gaussian(1, 100000, 2.5)\n\
    \\set c random_exponential(1, 100000, 2.5)\n\\set d random_zipfian(1, 1000, 1.2)\n\
    \\set e permute(:a, 100000) + hash(:a) % 10\n\
    insert into t select v, :client_id from unnest(array[:a::int8, :b, :c, :d, :e, :default_seed, :random_seed]) v";

#[test]
fn equal_seeds_draw_equal_values() {
    let arena = Arena::new();
    for options in [
        "--random-seed 42",
        "--random-seed -1 -c 5 -j 2 -M prepared",
        "--random-seed 0 -c 3 -j 3 -M extended -D default_seed=9",
        "--random-seed 7 -c 2 -C",
        "--random-seed 7 -c 2 -R 2000",
    ] {
        arena.compare(&format!("-t 10 {options}"), DRAWS).output.assert_success();
    }
}

#[test]
fn the_seed_may_come_from_the_environment() {
    let arena = Arena::new();
    let [expected, actual] = [arena.db.pgbench(["-nt3"]), arena.db.rawbench(["-nt3"])]
        .map(|program| arena.run(program.env("PGBENCH_RANDOM_SEED", "5").script(DRAWS)));
    actual.output.assert_stderr_has("setting random seed to 5");
    arena.expect_same("environment", &expected, &actual, Ran::effects);
}

/// With one client on each thread, the choice does not depend on timing.
#[test]
fn equal_seeds_choose_the_same_scripts() {
    let arena = Arena::new();
    let options = "-n -c 3 -j 3 -t 30 --random-seed 3 -f a@5 -f b@0 -f c@2 -f d";
    let [expected, actual] = [arena.db.pgbench(words(options)), arena.db.rawbench(words(options))]
        .map(|program| {
            let text = |name| format!("insert into t values ('{name}', :client_id)");
            arena
                .run(words("a b c d").fold(program, |program, name| program.file(name, text(name))))
        });
    assert_eq!(expected.values.len(), 90);
    arena.expect_same("weights", &expected, &actual, Ran::effects);
}
