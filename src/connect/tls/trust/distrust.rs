//! Why a server's certificate is not trusted.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("the server's certificate is malformed")]
    Malformed,
    #[error(
        "the certificate for {0:?} does not lead to a trusted root by signatures that rawbench \
         supports; check sslrootcert"
    )]
    UnknownIssuer(String),
    #[error("the certificate for {0:?}, or one above it, has expired")]
    Expired(String),
    #[error("the certificate for {0:?}, or one above it, is not valid yet")]
    NotYetValid(String),
    #[error("the certificate for {0:?} is not meant for servers")]
    NotForServers(String),
    #[error("the certificate for {0:?}, or one above it, may not issue the one that it signed")]
    NotAnAuthority(String),
    #[error("the root file marks the certificate for {0:?} as not to be trusted for servers")]
    Rejected(String),
    #[error("the certificate for {0:?} is a proxy certificate")]
    Proxy(String),
    #[error("the chain of the certificate for {0:?} is invalid: {1}")]
    Invalid(String, String),
    #[error(
        "the certificate for {0:?} has name constraints or a critical extension, \
         which rawbench cannot check in this chain"
    )]
    Unchecked(String),
    #[error(
        "server certificate for {name:?} does not match host name {host:?}; \
         connect by a name that it bears, or use sslmode=verify-ca"
    )]
    WrongHost { name: String, host: String },
}

impl Distrust {
    /// webpki does not tell which certificate of the chain it means, so this names the server's.
    pub(super) fn of(error: &webpki::Error, server: String) -> Self {
        use webpki::Error::*;
        match error {
            CertExpired { .. } => Self::Expired(server),
            CertNotValidYet { .. } => Self::NotYetValid(server),
            EndEntityUsedAsCa => Self::NotAnAuthority(server),
            RequiredEkuNotFoundContext(_) => Self::NotForServers(server),
            UnknownIssuer
            | InvalidSignatureForPublicKey
            | UnsupportedSignatureAlgorithmContext(_)
            | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => Self::UnknownIssuer(server),
            other => Self::Invalid(server, other.to_string()),
        }
    }
}
