//! Offers at a vendor that lists only a cluster's next hop. Its catalogue for new clusters says
//! where the later hops would go.

use crate::domain::{Offer, Version};

pub struct NextHops<'a> {
    pub current: Option<&'a Version>,
    /// What the vendor offers this cluster today.
    pub offered: Vec<Version>,
}

impl NextHops<'_> {
    fn has_patch(&self) -> bool {
        let is_patch =
            |it: &Version| self.current.is_some_and(|on| on.minor() == it.minor() && on < it);
        self.offered.iter().any(is_patch)
    }

    /// Whether the vendor offers a patch and holds the next minor back, as it does if the patch has
    /// to come first.
    pub fn hides_next_minor(&self) -> bool {
        let next = self.current.map(|it| it.minor().next());
        self.has_patch() && !self.offered.iter().any(|it| Some(it.minor()) == next)
    }

    /// Adds the catalogue's versions for the minors that today's offers say nothing about. The next
    /// minor is among those only if a patch comes before it, so the first hop of any plan is one
    /// that the vendor has offered to this very cluster.
    pub fn followed_by(self, catalogue: Vec<Version>) -> Vec<Offer> {
        let next = self.current.map(|it| it.minor().next());
        let first = next.map(|next| if self.has_patch() { next } else { next.next() });
        let is_later = |version: &Version| {
            first.is_some_and(|first| version.minor() >= first)
                && self.offered.iter().all(|it| it.minor() != version.minor())
        };
        let later: Vec<_> = catalogue.into_iter().filter(is_later).collect();
        self.offered.into_iter().chain(later).map(Offer::stable).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::text::listed;

    #[test]
    fn the_catalogue_never_supplies_the_first_hop() {
        let versions = |text: &str| text.split_whitespace().map(|it| it.parse().unwrap()).collect();
        let current = "1.33.1".parse().unwrap();
        for (offered, expected, hides_next_minor) in [
            ("1.33.6", "1.33.6, 1.34.9, 1.35.9", true),
            ("1.33.6 1.34.2", "1.33.6, 1.34.2, 1.35.9", false),
            ("1.34.2", "1.34.2, 1.35.9", false),
            ("", "1.35.9", false),
        ] {
            let hops = NextHops { current: Some(&current), offered: versions(offered) };
            assert_eq!(hops.hides_next_minor(), hides_next_minor, "{offered}");
            let offers = hops.followed_by(versions("1.32.9 1.33.9 1.34.9 1.35.9"));
            assert_eq!(listed(offers.iter().map(|it| &it.version)), expected);
        }
    }
}
