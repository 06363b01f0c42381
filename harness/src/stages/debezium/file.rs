//! The user's connector configuration: Connect's JSON, or a properties file.

use std::path::Path;

use super::flavor::Flavor;
use crate::input::{self, BadInput};
use crate::stages::kafka_connect::{CLASS_KEY, Properties, parse_connector_file};

pub(super) struct ConnectorFile {
    /// Names it in messages.
    pub origin: String,
    pub properties: Properties,
    pub flavor: &'static Flavor,
}

impl ConnectorFile {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Self::parse(&input::read_text(path)?, &path.display().to_string())
    }

    pub fn parse(text: &str, origin: &str) -> Result<Self, BadInput> {
        let add_origin = |error: BadInput| BadInput(format!("{origin}: {error}"));
        let properties = parse_connector_file(text).map_err(add_origin)?;
        Ok(Self {
            origin: origin.to_owned(),
            flavor: Flavor::for_class(&properties[CLASS_KEY]).map_err(add_origin)?,
            properties,
        })
    }
}
