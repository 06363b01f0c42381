//! Reads the top-level keys of the settings file, which include one for each source engine.

use std::fmt;
use std::sync::LazyLock;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use testcontainers::core::ImageReference;

use super::{Kind, Settings};

const JAVA_IMAGE: &str = "java_image";
const CONNECT_IMAGE: &str = "connect_image";
const PUBLISH: &str = "publish_on_all_interfaces";

static KEY_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    Kind::list_all()
        .map(Kind::key)
        .chain([JAVA_IMAGE, CONNECT_IMAGE, PUBLISH])
        .collect()
});

enum Key {
    Container(Kind),
    JavaImage,
    ConnectImage,
    Publish,
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            JAVA_IMAGE => Ok(Self::JavaImage),
            CONNECT_IMAGE => Ok(Self::ConnectImage),
            PUBLISH => Ok(Self::Publish),
            name => Kind::list_all()
                .find(|kind| kind.key() == name)
                .map(Self::Container)
                .ok_or_else(|| de::Error::unknown_field(name, &KEY_NAMES)),
        }
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Image(#[serde(deserialize_with = "super::image")] Option<ImageReference>);

struct SettingsVisitor;

impl<'de> Visitor<'de> for SettingsVisitor {
    type Value = Settings;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a mapping of container settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Settings, A::Error> {
        let mut settings = Settings::default();
        while let Some(key) = map.next_key()? {
            match key {
                Key::Container(kind) => {
                    settings.entries.insert(kind, map.next_value()?);
                }
                Key::JavaImage => settings.java_image = map.next_value::<Image>()?.0,
                Key::ConnectImage => settings.connect_image = map.next_value::<Image>()?.0,
                Key::Publish => settings.publish_on_all_interfaces = map.next_value()?,
            }
        }
        Ok(settings)
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("Settings", &KEY_NAMES, SettingsVisitor)
    }
}
