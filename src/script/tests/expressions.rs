use super::{TestClient, compile, compile_with, evaluate, outcome, refusal};
use crate::script::{EvalError, Rng};

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        assert_eq!(evaluate(expression), *expected, "{expression}");
    }
}

#[test]
fn draws_what_pgbench_draws_from_seed_42() {
    check(&[
        ("random(1, 100000)", "int 83532"),
        ("random_exponential(1, 100000, 2.5)", "int 35178"),
        ("random_gaussian(1, 100000, 2.5)", "int 76077"),
        ("random_zipfian(1, 1000, 1.2)", "int 9"),
        (":default_seed", "int 4306334408478191133"),
        ("hash(1, 2)", "int -3827666828038376880"),
        ("hash_fnv1a(1, 2)", "int -4052466453699787802"),
        ("permute(1, 1000, 2)", "int 298"),
        ("hash(7) = hash_murmur2(7, :default_seed)", "boolean true"),
    ]);
}

#[test]
fn skips_the_draw_when_there_is_no_choice() {
    let workload = compile("\\set a random(5, 5) + random_zipfian(5, 5, 2) + random(null, 9)");
    let mut client = TestClient::new(&workload);
    let before: Rng = client.rng;
    client.run(&workload).unwrap();
    assert_eq!(client.rng, before);
}

#[test]
fn permute_is_a_permutation() {
    for size in [1, 2, 3, 16, 17, 100] {
        let permute = |value| crate::script::hash::permute(value, size, 9).unwrap();
        let mut values: Vec<i64> = (0..size).map(permute).collect();
        values.sort();
        assert_eq!(values, Vec::from_iter(0..size));
    }
}

#[test]
fn follows_pgbench_precedence() {
    check(&[
        ("1 + 2 * 3 - 4", "int 3"),
        (":scale + 2 * 3 - 4", "int 3"),
        ("(:scale + 2) * 3", "int 9"),
        ("10 - 3 - 2", "int 5"),
        ("~1 + 2", "int -4"),
        ("2 * ~1 + 2", "int -8"),
        ("1 | 2 << 2 & 13 # 1", "int 13"),
        ("-2 * -3", "int 6"),
        ("NOT 1 = 2 AND true", "boolean true"),
        ("true or false and false", "boolean true"),
        ("1 < 2 is true", "boolean true"),
        ("not null is null", "boolean false"),
        ("1 notnull isnull", "boolean false"),
        ("-9223372036854775808", "int -9223372036854775808"),
    ]);
}

#[test]
fn converts_between_numbers_as_pgbench_does() {
    check(&[
        ("-7 / 2", "int -3"),
        ("-7 % 2", "int -1"),
        ("7 / 2.", "double 3.5"),
        ("int(2.5) + int(3.5)", "int 6"),
        ("mod(7.5, 5)", "int 3"),
        ("-9223372036854775808 % -1", "int 0"),
        ("abs(-9223372036854775808)", "int -9223372036854775808"),
        ("1 << 65", "int 2"),
        ("-8 >> 1", "int -4"),
        ("POW(2, 3)", "double 8"),
        ("least(3, 1, 2)", "int 1"),
        ("greatest(1, 2.5, 3)", "double 3"),
        ("1 = 1.0", "boolean true"),
    ]);
}

#[test]
fn spells_doubles_with_fifteen_digits() {
    check(&[
        ("pi()", "double 3.14159265358979"),
        ("0.1 + 0.2", "double 0.3"),
        ("1e14", "double 100000000000000"),
        ("1e15", "double 1e+15"),
        ("999999999999999.9", "double 1e+15"),
        ("100000000000000.5", "double 100000000000000"),
        (".0001234", "double 0.0001234"),
        ("-.00001234", "double -1.234e-05"),
        ("-1.23456789012345e-300", "double -1.23456789012345e-300"),
        ("0.0 * -1", "double -0"),
        ("-1 / 0.0", "double -Infinity"),
        ("sqrt(-1)", "double NaN"),
    ]);
}

#[test]
fn null_spreads_except_through_tests() {
    check(&[
        ("1 + null", "null"),
        ("true + null", "null"),
        ("null or true", "null"),
        ("least(true, null)", "null"),
        ("null is not null", "boolean false"),
        ("0 is false", "boolean false"),
        ("case when null then 1 when 0.5 then 2 end", "int 2"),
        ("case when 0 then 1 end", "null"),
    ]);
}

#[test]
fn evaluates_lazily_and_in_pgbench_order() {
    check(&[
        ("false and 1 / 0 = 1", "boolean false"),
        ("case when true then 1 else 1 / 0 end", "int 1"),
        ("debug(1) < debug(2)", "int 1|int 2|boolean true"),
        ("debug(1) >= debug(2)", "int 2|int 1|boolean false"),
    ]);
}

#[test]
fn aborts_with_pgbench_messages() {
    check(&[
        ("1 % 0", "division by zero"),
        ("9223372036854775807 + 1", "bigint add out of range"),
        ("-9223372036854775808 / -1", "bigint div out of range"),
        ("1 and 1", "cannot coerce int to boolean"),
        ("true = true", "cannot coerce boolean to int"),
        ("int(1e19)", "double to int overflow for 10000000000000000000.000000"),
        ("int(-1 / 0.0)", "double to int overflow for -Infinity"),
        (":nothing", "undefined variable \"nothing\""),
        ("random(2, 1)", "empty range given to random"),
        ("random(0, 9223372036854775807)", "random range is too large"),
        ("random_gaussian(1, 9, 1)", "gaussian parameter must be at least 2.000000 (not 1.000000)"),
        (
            "random_zipfian(1, 9, ln(-1))",
            "zipfian parameter must be in range [1.001, 1000] (not NaN)",
        ),
        ("permute(1, 0)", "permute size parameter must be greater than zero"),
    ]);
    assert_eq!(size_of::<EvalError>(), size_of::<usize>());
}

#[test]
fn text_keeps_its_spelling_and_has_a_meaning() {
    for (text, meaning) in [
        ("7", "int 7"),
        (" +007", "int 7"),
        ("1.50", "double 1.5"),
        ("0x1.8p1", "double 3"),
        ("-inf", "double -Infinity"),
        ("Y", "boolean true"),
        ("of", "boolean false"),
        ("n", "boolean false"),
        ("Null", "null"),
    ] {
        let workload = compile_with("\\set x debug(:v)\nselect :v", &[("v", text)]);
        assert_eq!(outcome(&workload), format!("{meaning}|select {text}"));
    }
    for text in ["", "o", "1 ", "1e999", "1e-320", "9223372036854775808", "0x"] {
        let expected = format!("malformed variable \"v\" value: \"{text}\"");
        assert_eq!(outcome(&compile_with("\\set x :v", &[("v", text)])), expected);
    }
}

#[test]
fn refuses_malformed_expressions() {
    for (expression, message) in [
        ("1 +", "syntax error"),
        ("1 < 2 < 3", "syntax error"),
        ("1;", "unexpected character (;)"),
        ("abs(1,)", "syntax error"),
        ("case else 1 end", "syntax error"),
        ("1 is 1", "syntax error"),
        ("9223372036854775808", "syntax error"),
        ("9223372036854775809", "bigint constant overflow (9223372036854775809)"),
        ("1e-320", "double constant overflow (1e-320)"),
        ("foo(1)", "unexpected function name (foo)"),
        ("hash()", "unexpected number of arguments (hash)"),
        ("least()", "at least one argument expected (least)"),
    ] {
        let expected = format!("t.sql:1: {message} in command \"set\"");
        assert_eq!(refusal(format!("\\set x {expression}")), expected);
    }
}
