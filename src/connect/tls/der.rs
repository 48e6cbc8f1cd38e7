//! Just enough of DER to walk a certificate.

pub(super) const BOOLEAN: u8 = 0x01;
pub(super) const INTEGER: u8 = 0x02;
pub(super) const BIT_STRING: u8 = 0x03;
pub(super) const OCTET_STRING: u8 = 0x04;
pub(super) const OID: u8 = 0x06;
pub(super) const UTC_TIME: u8 = 0x17;
pub(super) const GENERALIZED_TIME: u8 = 0x18;
pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const SET: u8 = 0x31;

/// The tag of `[number]` around another value.
pub(super) const fn explicit(number: u8) -> u8 {
    0xa0 | number
}

/// The tag of `[number]` in place of a primitive value's own.
pub(super) const fn implicit(number: u8) -> u8 {
    0x80 | number
}

/// Values, one after another. Every method returns `None` for malformed input.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The next value's tag and contents.
    pub(super) fn any(&mut self) -> Option<(u8, &'a [u8])> {
        let (&[tag, first], mut rest) = self.0.split_first_chunk()?;
        let len = match first {
            0..=0x7f => first.into(),
            0x81..=0x83 => {
                let digits = rest.split_off(..usize::from(first & 0x7f))?;
                digits.iter().fold(0, |len, &digit| len << 8 | usize::from(digit))
            }
            _ => return None,
        };
        let contents = rest.split_off(..len)?;
        self.0 = rest;
        Some((tag, contents))
    }

    /// The contents of the next value, which is consumed only if it has this tag.
    pub(super) fn take(&mut self, tag: u8) -> Option<&'a [u8]> {
        (self.0.first() == Some(&tag)).then(|| self.any())?.map(|(_, contents)| contents)
    }

    pub(super) fn enter(&mut self, tag: u8) -> Option<Self> {
        self.take(tag).map(Self)
    }

    /// The next SEQUENCE as it is encoded, and a reader of its contents.
    pub(super) fn enter_whole(&mut self) -> Option<(&'a [u8], Self)> {
        let start = self.0;
        let contents = self.enter(SEQUENCE)?;
        Some((&start[..start.len() - self.0.len()], contents))
    }

    /// A BIT STRING of whole bytes.
    pub(super) fn bits(&mut self) -> Option<&'a [u8]> {
        self.take(BIT_STRING)?.strip_prefix(&[0])
    }

    /// A BOOLEAN that defaults to false.
    pub(super) fn flag(&mut self) -> bool {
        self.take(BOOLEAN).is_some_and(|value| value != [0])
    }
}
