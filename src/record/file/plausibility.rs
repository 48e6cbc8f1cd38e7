//! One bound on every count in a file. With it checked once, whatever reads a record may add
//! counts without overflow.

use std::fmt;
use std::io::BufRead;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

const COUNT_MAX: u64 = 1 << 53;

/// The name of the first field beyond the bound. It also checks the syntax, and keeps nothing.
pub fn implausible_field(json: impl BufRead) -> serde_json::Result<Option<String>> {
    let mut deserializer = serde_json::Deserializer::from_reader(json);
    let found = FieldCheck { name: "" }.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(found)
}

#[derive(Clone, Copy)]
struct FieldCheck<'a> {
    name: &'a str,
}

impl<'de> DeserializeSeed<'de> for FieldCheck<'_> {
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FieldCheck<'_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        // Seeds are not added, and spans saturate.
        let is_count = self.name != "seed" && !self.name.ends_with("_ns");
        Ok((is_count && number > COUNT_MAX).then(|| self.name.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut first = None;
        while let Some(found) = items.next_element_seed(self)? {
            first = first.or(found);
        }
        Ok(first)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut first = None;
        while let Some(name) = fields.next_key::<String>()? {
            first = first.or(fields.next_value_seed(FieldCheck { name: &name })?);
        }
        Ok(first)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}
