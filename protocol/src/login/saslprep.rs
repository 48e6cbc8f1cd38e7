//! SASLprep ([RFC 4013](https://www.rfc-editor.org/rfc/rfc4013)) as PostgreSQL does it.
//!
//! The RFC checks the characters after normalising, and PostgreSQL checks them before. Keys must
//! match the server's, so `stringprep::saslprep` will not do.

use stringprep::tables;
use unicode_normalization::UnicodeNormalization;

const PROHIBITED: [fn(char) -> bool; 10] = [
    tables::ascii_control_character,
    tables::non_ascii_control_character,
    tables::private_use,
    tables::non_character_code_point,
    tables::surrogate_code,
    tables::inappropriate_for_plain_text,
    tables::inappropriate_for_canonical_representation,
    tables::change_display_properties_or_deprecated,
    tables::tagging_character,
    tables::unassigned_code_point,
];

/// `None` if the password is to be used as it is.
pub(super) fn saslprep(password: &str) -> Option<String> {
    let mapped: Vec<char> = (password.chars())
        .map(|it| if tables::non_ascii_space_character(it) { ' ' } else { it })
        .filter(|&it| !tables::commonly_mapped_to_nothing(it))
        .collect();
    let ends = [*mapped.first()?, *mapped.last()?];
    let has = |class: fn(char) -> bool| mapped.iter().copied().any(class);
    let mixes_directions = has(tables::bidi_r_or_al)
        && (has(tables::bidi_l) || !ends.into_iter().all(tables::bidi_r_or_al));
    let is_allowed = !PROHIBITED.into_iter().any(has) && !mixes_directions;
    is_allowed.then(|| mapped.iter().copied().nfkc().collect())
}
