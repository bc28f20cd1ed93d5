mod formats;
mod namespace;
mod random;
mod restarts;
