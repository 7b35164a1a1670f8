mod guard;
mod images;
mod other_rules;
mod properties;
mod versions;
mod waves;
mod world;
