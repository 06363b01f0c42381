//! The runtime between a source and a sink that are in memory.

mod cancellation;
mod fixture;
mod isolation;
mod memory_sink;
mod memory_source;
mod stops;
mod suspension_points;
