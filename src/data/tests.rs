use super::file::read_rows;

/// The header and the rows, with `|` between fields and `/` between lines; or else the message.
fn read(text: impl AsRef<[u8]>) -> String {
    let set = match read_rows("t", text.as_ref(), 0) {
        Ok(set) => set,
        Err(problem) => return problem.to_string(),
    };
    let field = |it: Option<&[u8]>| String::from_utf8(it.unwrap_or(b"NULL").into()).unwrap();
    let rows = (0..set.row_count()).map(|row| Vec::from_iter(set.row(row).map(field)).join("|"));
    Vec::from_iter([set.columns().join("|")].into_iter().chain(rows)).join("/")
}

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    for text in [
        "id,full_name\n007,\"Zoë, \"\"Z\"\"\nB\"\n8,\n",
        "id,full_name\n007,\"Zoë, \"\"Z\"\"\nB\"\n8,",
        "\u{feff}\"ID\"; Full Name \r\n007;\"Zoë, \"\"Z\"\"\nB\"\r\n\r\n8;\"\"\r\n;\r\n",
        "\n\nid\tFULL-NAME\t\n007\t\"Zoë, \"\"Z\"\"\nB\"\t\n  \n8\t\t\n",
    ] {
        assert_eq!(read(text), "id|full_name/007|Zoë, \"Z\"\nB/8|NULL", "{text:?}");
    }
    assert_eq!(read("a,b\r1,2\r"), "a|b/1|2");
    assert_eq!(read("a, b\n1, x y\n2, \n"), "a|b/1|x y/2|NULL");
    assert_eq!(read("a,b\n1, x \n"), "a|b/1| x ");
    assert_eq!(read(",b\n1,2\n"), "column1|b/1|2");
}

#[test]
fn other_delimiters_in_values_are_text() {
    assert_eq!(read("price;note\n1,50;a, b, c\n"), "price|note/1,50|a, b, c");
    assert_eq!(read("a,b\nx;y,z\nu;v,w\n"), "a|b/x;y|z/u;v|w");
    assert_eq!(read("note\nx'; drop\n\"a,b\"\n\"\"\n"), "note/x'; drop/a,b/NULL");
}

#[test]
fn fields_of_any_length_are_kept() {
    for len in [253, 254, 255, 256, 100_000] {
        let long = "x".repeat(len);
        assert_eq!(read(format!("a,b\n{long},1\n")), format!("a|b/{long}|1"));
    }
}

#[test]
fn a_message_names_the_line_and_the_cause() {
    for (text, message) in [
        (&b"Users\nid,email\n1,a\n"[..], "line 1 looks like a title"),
        (b"Users;\n;\nid;email\n1;a\n", "line 1 looks like a title"),
        (b"Users\nMay\nid\temail\n1\ta\n", "line 1 looks like a title"),
        (b"a,b\n\"1\n\",2\n\n3\n", "line 5 has 1 fields, but the header has 2"),
        (b"a,b\r\n1,2\r\n\r\n3,4,5", "line 4 has 3 fields"),
        (b"a,b\r1,2\r3\r", "line 3 has 1 fields"),
        (b"a,b\n1,2\n3,\"4\n5,6\n", "line 3 opens a quote"),
        (b"a,b\r\n1,\"2\r\n", "line 2 opens a quote"),
        (b"a\nx\ncaf\xE9\n", "line 3 is not in the UTF-8 encoding"),
        (b"a, b\n1, \"2\"\n", "line 2 has a space before an opening quote"),
        (b"a\nx\0\n", "line 2 has a NUL byte"),
        (b"\xFF\xFEa\0\n\0", "the text is UTF-16"),
        (b"Name,name \n1,2\n", "two columns have the name \"name\""),
        (b"\n", "it is empty"),
        (b"a,b\n", "it has no rows"),
    ] {
        assert!(read(text).starts_with(message), "{}: {}", text.escape_ascii(), read(text));
    }
}

#[test]
fn endless_zeros_are_refused_at_once() {
    assert!(read_rows("t", std::io::repeat(0), 0).is_err());
}
