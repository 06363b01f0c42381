//! What differs between PostgreSQL releases, from those that are too old to the newest.

mod connecting;
mod oldest;
mod partitions;
