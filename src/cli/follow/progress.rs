//! Shows a progress bar for each step or stage on a terminal, and otherwise a line for each change.

use std::io::{IsTerminal, stdout};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::cli::{
    output::{Page, sanitise},
    remote::Format,
    service::Service,
};

/// A step of an upgrade, or a stage of a rollout.
pub struct Part {
    pub label: String,
    pub status: String,
    pub has_begun: bool,
    pub is_running: bool,
    pub done: u64,
    pub total: u64,
}

pub struct Progress<'a> {
    service: &'a Service,
    bars: Option<Bars>,
    /// The status lines of the previous poll. Only lines that are not among them are printed.
    previous_lines: Vec<String>,
}

impl<'a> Progress<'a> {
    pub fn new(service: &'a Service) -> Self {
        let screen = MultiProgress::new();
        let shows_bars =
            service.format == Format::Text && stdout().is_terminal() && !screen.is_hidden();
        let bars = shows_bars.then(|| Bars { screen, rows: Vec::new() });
        Self { service, bars, previous_lines: Vec::new() }
    }

    pub fn update(&mut self, parts: &[Part], wait_message: Option<String>) -> anyhow::Result<()> {
        let mut lines = Vec::new();
        match &mut self.bars {
            Some(bars) => bars.draw(parts)?,
            None => {
                let begun = parts.iter().zip(1..).filter(|(part, _)| part.has_begun);
                lines.extend(begun.map(|(Part { label, status, .. }, number)| {
                    format!("[{number}/{}] {label}: {status}", parts.len())
                }));
            }
        }
        lines.extend(wait_message);
        let changes = Page::of(lines.iter().filter(|line| !self.previous_lines.contains(line)));
        self.previous_lines = lines;
        self.above_the_bars(|| self.service.print_progress(&changes))
    }

    pub fn warn(&self, notice: &str) {
        self.above_the_bars(|| Page::of([notice]).eprint());
    }

    /// Leaves the bars on the screen as they stand.
    pub fn finish(self) {
        if let Some(bars) = self.bars {
            // An echoed ^C has moved the cursor, so one more draw would repeat a row.
            bars.screen.set_draw_target(ProgressDrawTarget::hidden());
            Page::of([""]).eprint();
        }
    }

    fn above_the_bars<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.bars {
            Some(bars) => bars.screen.suspend(print),
            None => print(),
        }
    }
}

struct Bars {
    screen: MultiProgress,
    rows: Vec<ProgressBar>,
}

impl Bars {
    fn draw(&mut self, parts: &[Part]) -> anyhow::Result<()> {
        // Steps are planned again as the upgrade goes, so their number can change.
        for surplus in self.rows.split_off(parts.len().min(self.rows.len())) {
            self.screen.remove(&surplus);
        }
        self.rows.resize_with(parts.len(), || self.screen.add(ProgressBar::new(1)));
        let width = parts.iter().map(|it| it.label.chars().count()).max().unwrap_or_default();
        for (row, part) in self.rows.iter().zip(parts) {
            let mark = if part.is_running { "{spinner}" } else { " " };
            let template = format!("{mark} {{prefix}} [{{bar:16}}] {{wide_msg}}");
            row.set_style(ProgressStyle::with_template(&template)?.progress_chars("=> "));
            row.set_prefix(sanitise(format!("{:<width$}", part.label)));
            row.set_message(sanitise(&part.status));
            row.set_length(part.total);
            row.set_position(part.done);
            row.tick();
        }
        Ok(())
    }
}
