use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{FieldError, RuleRecord};
use crate::domain::{
    self, Block, ImageBlock, ImageRelease, Minor, Name, Reason, Saved, Selector, Version,
    text::{Invalid, TextVisitor},
};
use crate::vendors::PROFILES;

/// Give either `version` or `image`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"version": "1.35.1", "selector": "<label selector>", "reason": "It breaks our CNI"}))]
pub struct PutVersionBlock {
    /// The version to block: a minor version, a patch version or a vendor's exact build. An image
    /// release is taken as `image`.
    #[schema(value_type = Option<String>, nullable = false)]
    version: Option<VersionOrImage>,
    /// The node image release to block, on EKS or AKS, as a pool's `image_release` shows it.
    #[schema(value_type = Option<String>)]
    image: Option<ImageRelease>,
    /// The clusters that the block applies to. The default is `*`, every cluster.
    #[schema(value_type = Option<String>)]
    selector: Option<Selector>,
    #[schema(value_type = String)]
    reason: Reason,
}

enum VersionOrImage {
    Version(Version),
    Image(ImageRelease),
}

impl FromStr for VersionOrImage {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        input.parse().map(Self::Image).or_else(|_| input.parse().map(Self::Version))
    }
}

impl<'de> Deserialize<'de> for VersionOrImage {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_str(TextVisitor(domain::QUOTE_IT, std::marker::PhantomData))
    }
}

impl PutVersionBlock {
    /// Refuses a block that could never stop a step, since its author would believe that it does.
    pub fn into_rule(self, _: &Name) -> Result<Block, FieldError> {
        let (selector, reason) = (self.selector.unwrap_or_else(Selector::all), self.reason);
        match (self.version, self.image) {
            (None, None) => Err(FieldError::at("/version", "give a version or an image to block")),
            (Some(_), Some(_)) => Err(FieldError::at(
                "/image",
                "a block names a version or an image, and not both; make two blocks",
            )),
            (Some(VersionOrImage::Image(image)), None) | (None, Some(image)) => {
                let vendor = image.vendor();
                if !selector.allows("vendor", vendor) {
                    let detail = format!(
                        "{image} is a release at the vendor {vendor}, which this selector rules out"
                    );
                    return Err(FieldError::at("/selector", detail));
                }
                Ok(Block::Image(ImageBlock { image, selector, reason }))
            }
            (Some(VersionOrImage::Version(version)), None) => {
                ensure_reachable(&version)?;
                let version = version.normalised();
                Ok(Block::Version(domain::VersionBlock { version, selector, reason }))
            }
        }
    }
}

fn ensure_reachable(version: &Version) -> Result<(), FieldError> {
    let detail = if !(Minor::v1(0)..=Minor::v1(u64::MAX)).contains(&version.minor()) {
        format!("{version} is not a Kubernetes version, so no step could land on it")
    } else if version.has_build() && !is_vendors_build(version) {
        format!(
            "no vendor offers a version with the suffix of {version}, so no step could land on it; block {}, or an image release",
            version.without_build()
        )
    } else {
        return Ok(());
    };
    Err(FieldError::at("/version", detail))
}

/// A long number with no label is a mistyped AMI release, and not a count of builds.
fn is_vendors_build(version: &Version) -> bool {
    version.numbered_build().is_some_and(|(label, number)| match label {
        "" => number < 1000,
        _ => PROFILES.iter().any(|it| it.conventions.build_label == Some(label)),
    })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct VersionBlock {
    #[serde(flatten)]
    pub record: RuleRecord,
    /// What is blocked. For an image release, this is the same as `image`.
    pub version: String,
    /// Null unless the block is on a node image release.
    pub image: Option<String>,
    pub selector: String,
    pub reason: String,
}

impl From<(Saved<Block>, i64)> for VersionBlock {
    fn from(matched: (Saved<Block>, i64)) -> Self {
        let (record, block) = RuleRecord::split(matched);
        let (version, image, selector, reason) = match block.normalised() {
            Block::Version(it) => (it.version.to_string(), None, it.selector, it.reason),
            Block::Image(it) => {
                (it.image.to_string(), Some(it.image.to_string()), it.selector, it.reason)
            }
        };
        Self { record, version, image, selector: selector.to_string(), reason: reason.to_string() }
    }
}
