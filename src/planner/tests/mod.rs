mod guard;
mod images;
mod other_rules;
mod pins;
mod properties;
mod versions;
mod waves;
mod world;
