//! How the results are titled, labelled and shown.

use anyhow::Result;
use clap::Args;

use crate::plan::Presentation;

#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct PresentationOptions {}

impl PresentationOptions {
    pub fn plan(&self) -> Result<Presentation> {
        Ok(Presentation {})
    }
}
