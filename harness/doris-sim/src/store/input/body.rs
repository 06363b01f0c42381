//! The body of a Stream Load, which its BE writes to a file.

use std::io::Read;

use super::format::{Format, Syntax};
use super::plan::Plan;
use super::rows::{Builder, Parsed};
use crate::error::Outcome;
use crate::store::temporary_file::TemporaryFile;

pub struct Body {
    pub file: TemporaryFile,
    pub format: Format,
}

impl Body {
    /// Whether the count of newlines is the count of rows.
    pub fn has_one_row_per_line(&self) -> bool {
        match &self.format.syntax {
            _ if self.format.gzipped => false,
            Syntax::Csv(csv) => csv.has_one_row_per_line(),
            Syntax::Json(json) => json.by_line && !json.in_array,
        }
    }

    pub fn parse(&self, plan: &Plan) -> Outcome<Parsed> {
        let mut bytes = std::fs::read(&self.file.path)?;
        if self.format.gzipped {
            let compressed = std::mem::take(&mut bytes);
            flate2::read::MultiGzDecoder::new(compressed.as_slice()).read_to_end(&mut bytes)?;
        }
        let mut builder = Builder::new(plan);
        self.format.syntax.read(&bytes, &mut builder);
        Ok(builder.finish())
    }
}
