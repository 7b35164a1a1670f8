//! Switches. Where a vendor does not document a behaviour, a switch selects one of the plausible
//! behaviours, so that an adapter can be tested against each.

use std::collections::BTreeMap;

#[derive(Debug)]
pub struct Switch {
    pub name: &'static str,
    /// The allowed values. The first is the default.
    pub values: &'static [&'static str],
    pub about: &'static str,
}

impl Switch {
    pub fn default_value(&self) -> &'static str {
        self.values[0]
    }
}

/// The switches that were set, by name.
#[derive(Debug, Clone, Default)]
pub struct Switches(BTreeMap<&'static str, &'static str>);

impl Switches {
    pub fn parse(known: &[Switch], given: &BTreeMap<String, String>) -> Result<Switches, String> {
        let settings = given.iter().map(|(name, value)| parse(known, name, value));
        settings.collect::<Result<_, _>>().map(Switches)
    }

    pub fn merge(&mut self, newer: &Switches) {
        self.0.extend(&newer.0);
    }

    pub fn get(&self, switch: &Switch) -> &'static str {
        let set = self.0.get(switch.name);
        set.copied().unwrap_or(switch.default_value())
    }

    pub fn is(&self, switch: &Switch, value: &str) -> bool {
        debug_assert!(switch.values.contains(&value), "{switch:?} lacks {value}");
        self.get(switch) == value
    }
}

fn parse(
    known: &[Switch],
    name: &str,
    value: &str,
) -> Result<(&'static str, &'static str), String> {
    let Some(switch) = known.iter().find(|switch| switch.name == name) else {
        let names: Vec<_> = known.iter().map(|switch| switch.name).collect();
        let names = names.join(", ");
        return Err(format!("unknown switch `{name}`; choose from {names}"));
    };
    match switch.values.iter().find(|known| **known == value) {
        Some(value) => Ok((switch.name, value)),
        None => {
            let values = switch.values.join(", ");
            Err(format!("switch `{name}` has no value `{value}`; choose from {values}"))
        }
    }
}
