//! Recognises an add-on, and its version, from a container in a workload's pod template.

use std::collections::BTreeMap;

use super::{
    AddonRanges, ImageReference,
    file::{Addon, VersionSource},
    image_reference::Repository,
    version::AddonVersion,
};

const VERSION_LABEL: &str = "app.kubernetes.io/version";
/// The labels in which projects put their application's name.
const NAME_LABELS: [&str; 6] = [
    "app.kubernetes.io/name",
    "app.kubernetes.io/part-of",
    "app",
    "k8s-app",
    "name",
    "control-plane",
];

pub struct Container<'a> {
    pub image: ImageReference,
    pub namespace: &'a str,
    /// Those of the workload and of its pod template together.
    pub labels: &'a BTreeMap<String, String>,
    pub annotation_keys: &'a [String],
    pub env_names: &'a [String],
}

impl Container<'_> {
    pub fn has_label(&self, key: &str, value: &str) -> bool {
        self.labels.get(key).is_some_and(|it| it.eq_ignore_ascii_case(value))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct InstalledAddon<'a> {
    pub name: &'a str,
    pub version: Option<AddonVersion>,
    /// Whether the container has the setting that avoids the add-on's known crash.
    pub has_workaround: bool,
}

impl AddonRanges {
    pub fn recognise(&self, container: &Container) -> Option<InstalledAddon<'_>> {
        let (name, addon) = self.0.iter().find(|(_, addon)| addon.runs_in(container))?;
        let workaround = addon.crashes.as_ref().and_then(|it| it.unless_env.as_ref());
        Some(InstalledAddon {
            name,
            version: addon.version_in(container),
            has_workaround: workaround.is_some_and(|it| container.env_names.contains(it)),
        })
    }
}

impl Addon {
    fn runs_in(&self, container: &Container) -> bool {
        let image = &container.image;
        // An add-on has `app_names` if the last part of its repository, such as `controller`, could
        // be anyone's.
        let is_named = || {
            let has_name =
                |name: &String| NAME_LABELS.iter().any(|key| container.has_label(key, name));
            self.app_names.is_empty() || self.app_names.iter().any(has_name)
        };
        let is_its_image =
            |it: &Repository| it.is_end_of(image) || (it.has_name_of(image) && is_named());
        self.images.iter().any(is_its_image)
            && !self.other_products.iter().any(|it| it.is_end_of(image))
            && self.required_labels.iter().all(|(key, value)| container.has_label(key, value))
    }

    /// The tag wins over the label, which a chart leaves as it is when someone overrides the image.
    fn version_in(&self, container: &Container) -> Option<AddonVersion> {
        let read = |text: &String| {
            let text = text.to_ascii_lowercase();
            let named = self.tags.iter().find(|(tag, _)| tag.eq_ignore_ascii_case(&text));
            let unprefixed =
                self.tag_prefixes.iter().find_map(|it| text.strip_prefix(&it.to_ascii_lowercase()));
            named.map(|(_, it)| *it).or_else(|| AddonVersion::in_tag(unprefixed.unwrap_or(&text)))
        };
        let tag = container
            .image
            .tag
            .as_ref()
            .filter(|_| self.version_from != Some(VersionSource::Label));
        tag.and_then(read).or_else(|| container.labels.get(VERSION_LABEL).and_then(read))
    }
}
