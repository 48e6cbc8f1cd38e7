//! HTML under construction. Tags come only from string literals; every value is escaped.

use std::fmt::{self, Display, Formatter, Write};

#[derive(Debug, Default)]
pub struct Html(String);

/// Appends a literal with `{}` places, whose values are escaped.
macro_rules! html {
    ($out:expr, $literal:literal $(, $value:expr)* $(,)?) => {
        // Through `concat!`, the literal cannot capture a variable and so bypass the escaping.
        $out.append(format_args!(
            concat!($literal) $(, $crate::report::html::markup::Escaped(&$value))*
        ))
    };
}
pub(super) use html;

impl Html {
    /// For [`html!`].
    pub fn append(&mut self, markup: fmt::Arguments<'_>) {
        let _ = self.0.write_fmt(markup);
    }

    pub fn trusted(&mut self, markup: &'static str) {
        self.0.push_str(markup);
    }

    pub fn finish(self) -> String {
        self.0
    }
}

/// Safe both between tags and in a quoted attribute.
pub struct Escaped<'a>(pub &'a dyn Display);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let text = match f.precision() {
            Some(digits) => format!("{:.digits$}", self.0),
            None => self.0.to_string(),
        };
        crate::report::harmless(&text).chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            other => f.write_char(other),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_text() {
        let mut out = Html::default();
        html!(out, "<p title='{}'>{:.1}</p>", "'\"><b>&", 0.25 + 1.0 / 64.0);
        assert_eq!(out.finish(), "<p title='&#39;&quot;&gt;&lt;b&gt;&amp;'>0.3</p>");
    }
}
