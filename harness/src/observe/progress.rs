//! What a run is doing, on standard error: a live line on a terminal, and plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cdcbench_pipeline_config::secret::redact;
use indicatif::{ProgressBar, ProgressFinish};
use parking_lot::Mutex;

const PLAIN_UPDATE_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Progress {
    title: String,
    display: Display,
}

#[derive(Clone)]
enum Display {
    Silent,
    Live(ProgressBar),
    /// With when it last printed.
    Plain(Arc<Mutex<Instant>>),
}

impl Progress {
    pub fn silent() -> Self {
        Self {
            title: String::new(),
            display: Display::Silent,
        }
    }

    /// The live line is cleared when the last clone is dropped.
    pub fn shown(title: String) -> Self {
        if !std::io::stderr().is_terminal() {
            return Self {
                title,
                display: Display::Plain(Arc::new(Mutex::new(Instant::now()))),
            };
        }
        let line = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        line.enable_steady_tick(Duration::from_millis(120));
        Self {
            title,
            display: Display::Live(line),
        }
    }

    /// Something new has begun.
    pub fn begin(&self, what: &str) {
        self.show(what, Duration::ZERO);
    }

    /// How far it has come. Plain output leaves most of these out.
    pub fn update(&self, what: &str) {
        self.show(what, PLAIN_UPDATE_EVERY);
    }

    fn show(&self, what: &str, least_gap: Duration) {
        match &self.display {
            Display::Silent => {}
            Display::Live(line) => line.set_message(redact(&format!("{}: {what}", self.title))),
            Display::Plain(last) => {
                let mut last = last.lock();
                if last.elapsed() >= least_gap {
                    *last = Instant::now();
                    eprintln!("{}: {what}", self.title);
                }
            }
        }
    }
}
