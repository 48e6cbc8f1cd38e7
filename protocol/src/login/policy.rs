//! What the client demands of a server before it will use it.

use std::str::FromStr;

/// A way to authenticate, as `require_auth` names them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AuthMethod {
    None,
    Password,
    Md5,
    Scram,
    Gss,
    Sspi,
    OAuth,
}

impl AuthMethod {
    const ALL: [Self; 7] =
        [Self::None, Self::Password, Self::Md5, Self::Scram, Self::Gss, Self::Sspi, Self::OAuth];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Password => "password",
            Self::Md5 => "md5",
            Self::Scram => "scram-sha-256",
            Self::Gss => "gss",
            Self::Sspi => "sspi",
            Self::OAuth => "oauth",
        }
    }

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// The methods that `require_auth` allows. The default is all of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Methods {
    forbidden: u8,
}

impl Methods {
    pub fn allows(self, method: AuthMethod) -> bool {
        self.forbidden & method.bit() == 0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "a list of none, password, md5, scram-sha-256, gss, sspi and oauth, each at most once, \
     with \"!\" before all or none of them"
)]
pub struct InvalidMethods;

impl FromStr for Methods {
    type Err = InvalidMethods;

    fn from_str(list: &str) -> Result<Self, InvalidMethods> {
        let negated = list.starts_with('!');
        let mut listed = 0;
        for item in list.split(',') {
            let name = if negated { item.strip_prefix('!') } else { Some(item) };
            let method = AuthMethod::ALL.into_iter().find(|method| Some(method.name()) == name);
            listed |= method
                .map(AuthMethod::bit)
                .filter(|bit| listed & bit == 0)
                .ok_or(InvalidMethods)?;
        }
        Ok(Self { forbidden: if negated { listed } else { !listed } })
    }
}

/// The `channel_binding` setting.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ChannelBinding {
    Disable,
    #[default]
    Prefer,
    Require,
}

/// A kind of session that `target_session_attrs` can ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionKind {
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl SessionKind {
    /// What a server that is not of this kind is instead.
    pub(super) fn complaint(self) -> &'static str {
        match self {
            Self::ReadWrite => "session is read-only",
            Self::ReadOnly => "session is not read-only",
            Self::Primary => "server is in hot standby mode",
            Self::Standby => "server is not in hot standby mode",
        }
    }

    /// For servers before 14, which do not report the answer unasked.
    pub(super) fn question(self) -> &'static str {
        match self {
            Self::ReadWrite | Self::ReadOnly => "SHOW transaction_read_only",
            Self::Primary | Self::Standby => "SELECT pg_catalog.pg_is_in_recovery()",
        }
    }

    /// The answer to [`question`](Self::question), if the reported parameters give it.
    pub(super) fn answer(self, standby: Option<bool>, read_only: Option<bool>) -> Option<bool> {
        match self {
            Self::ReadWrite | Self::ReadOnly => Some(standby? | read_only?),
            Self::Primary | Self::Standby => standby,
        }
    }

    pub(super) fn wanted_answer(self) -> bool {
        matches!(self, Self::ReadOnly | Self::Standby)
    }
}
