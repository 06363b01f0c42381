//! A statement as it is logged, with the session settings that it ran under.

use std::borrow::Cow;

use super::bytes::{Malformed, Reader, inflate};
use crate::source::mysql::ddl::Dialect;
use crate::source::mysql::server::Flavor;

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Plain,
    LoadData,
    Compressed,
}

#[derive(Debug)]
pub struct Query<'a> {
    pub database: &'a [u8],
    /// In the client's character set.
    pub sql: Cow<'a, [u8]>,
    /// It failed part of the way through.
    pub failed: bool,
    /// A name in it may be that of a temporary table.
    pub is_session_specific: bool,
    settings: &'a [u8],
}

pub struct Session {
    pub dialect: Dialect,
    pub client_collation: Option<u16>,
    /// The server converts string literals to its character set.
    pub connection_collation: Option<u16>,
    /// The databases of all tables that the statement used, also through triggers and functions. Only MySQL logs
    /// them, and only up to 16.
    pub databases: Option<Vec<String>>,
    /// Logged only if the statement used it.
    pub time_zone: Option<String>,
}

impl<'a> Query<'a> {
    pub fn parse(mut data: Reader<'a>, flags: u16, framing: Framing) -> Result<Self, Malformed> {
        const THREAD_SPECIFIC: u16 = 4;
        data.take(8)?;
        let (database_length, error, settings_length) = (data.u8()?, data.uint(2)?, data.uint(2)?);
        data.take(if framing == Framing::LoadData { 13 } else { 0 })?;
        let settings = data.take(settings_length as usize)?;
        let database = data.take(database_length.into())?;
        data.u8()?;
        let mut sql = Cow::Borrowed(data.0);
        if framing == Framing::Compressed {
            let mut inflated = Vec::new();
            inflate(data.0, &mut inflated)?;
            sql = Cow::Owned(inflated);
        }
        Ok(Self {
            database,
            sql,
            failed: error != 0,
            is_session_specific: flags & THREAD_SPECIFIC != 0,
            settings,
        })
    }

    pub fn session(&self, plain: Dialect) -> Session {
        let mut session = Session {
            dialect: plain,
            client_collation: None,
            connection_collation: None,
            databases: None,
            time_zone: None,
        };
        let mut settings = Reader(self.settings);
        // A setting does not state its length, so the first unknown one ends the list, as it does for a replica.
        while read_setting(&mut settings, &mut session).is_ok() {}
        session
    }
}

fn read_setting(data: &mut Reader, session: &mut Session) -> Result<(), Malformed> {
    const MARIADB_EXPLICIT_DEFAULTS: u32 = 1 << 24;
    let dialect = &mut session.dialect;
    match data.u8()? {
        0 => {
            let options = data.u32()?;
            dialect.legacy_timestamps = dialect.flavor == Flavor::MariaDb && options & MARIADB_EXPLICIT_DEFAULTS == 0;
        }
        1 => *dialect = dialect.with_sql_mode(data.uint(8)?),
        4 => {
            session.client_collation = Some(data.uint(2)? as u16);
            session.connection_collation = Some(data.uint(2)? as u16);
            data.take(2)?;
        }
        5 => session.time_zone = Some(String::from_utf8_lossy(data.prefixed(1)?).into_owned()),
        16 => dialect.legacy_timestamps = data.u8()? == 0,
        6 => _ = data.prefixed(1)?,
        11 => _ = (data.prefixed(1)?, data.prefixed(1)?),
        7 | 8 => _ = data.take(2)?,
        13 | 128 => _ = data.take(3)?,
        3 | 10 => _ = data.take(4)?,
        9 | 129 => _ = data.take(8)?,
        12 => session.databases = read_database_list(data)?,
        131 => {
            let default_collation_count = usize::from(data.u8()?);
            data.take(default_collation_count * 4)?;
        }
        _ => return Err(Malformed("a setting is not known")),
    }
    Ok(())
}

fn read_database_list(data: &mut Reader) -> Result<Option<Vec<String>>, Malformed> {
    const TOO_MANY_TO_LIST: u8 = 254;
    let count = data.u8()?;
    if count == TOO_MANY_TO_LIST {
        return Ok(None);
    }
    let mut databases = Vec::new();
    for _ in 0..count {
        let length = data.0.iter().take_while(|&&byte| byte != 0).count();
        databases.push(String::from_utf8_lossy(data.take(length)?).into_owned());
        data.u8()?;
    }
    Ok(Some(databases))
}
