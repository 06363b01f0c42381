//! Routine Load as an apply stage, its files, and doris-sim's imitation of it.

mod files;
mod jobs;
mod runs;
