//! Stands in for TLS in a build without it. None of these types has a value.

use std::io;

use super::settings::{SettingsError, SslMode, TlsSettings};
use super::socket::{Received, Socket};

#[derive(Debug, thiserror::Error)]
pub(super) enum TlsError {}

pub(super) enum TlsClient {}

impl TlsClient {
    pub(super) fn new(settings: &TlsSettings) -> Result<Option<Self>, SettingsError> {
        if settings.mode >= SslMode::Require {
            return Err(SettingsError::Conflict(
                "the settings demand TLS, but this rawbench was built without its \"tls\" feature",
            ));
        }
        Ok(None)
    }

    pub(super) fn start(&self, _host: &str) -> Result<Box<Channel>, TlsError> {
        match *self {}
    }
}

pub(super) enum Channel {}

impl Channel {
    pub(super) fn handshake(&mut self, _: &mut Socket) -> Result<bool, TlsError> {
        match *self {}
    }

    pub(super) fn sent_certificate(&self) -> bool {
        match *self {}
    }

    pub(super) fn end_point_hash(&self) -> Option<Vec<u8>> {
        match *self {}
    }

    pub(super) fn read(&mut self, _: &mut Socket, _: &mut [u8]) -> io::Result<Received> {
        match *self {}
    }

    pub(super) fn write(&mut self, _: &mut Socket, _: &[u8]) -> io::Result<usize> {
        match *self {}
    }

    pub(super) fn has_unflushed(&self) -> bool {
        match *self {}
    }
}
