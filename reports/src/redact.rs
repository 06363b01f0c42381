//! Masks secrets in records before they are saved or rendered. A rendered page is too late, since it escapes them.
//!
//! Only settings and free text are changed. Names that a verdict depends on stay, even if a password equals one.

use std::collections::BTreeMap;

use crate::history::{Event, Setup};
use crate::study::{Findings, Study};

/// The caller's definition of a secret.
pub struct Redactor {
    pub redact_text: fn(&str) -> String,
    /// Takes a key and its value, and returns the value to show.
    pub redact_setting: fn(&str, &str) -> String,
}

impl Redactor {
    /// A measurement needs no such filter, since it holds only names, keys and numbers.
    pub fn redact_event(&self, event: &mut Event) {
        // Without `_`, so that a new event cannot be added without a decision here.
        match event {
            Event::Setup(setup) => self.redact_setup(setup),
            Event::Check(check) => self.redact_texts(&mut check.not_compared),
            Event::Anomaly(anomaly) => self.redact_texts([&mut anomaly.detail]),
            Event::Pipeline(record) => self.redact_texts(&mut record.root_causes),
            Event::HarnessError(text) | Event::Note(text) | Event::Aborted(text) => self.redact_texts([text]),
            Event::Expectations(_)
            | Event::StopTrigger(_)
            | Event::Phase(_)
            | Event::Fault(_)
            | Event::Pass(_)
            | Event::SkippedStep(_)
            | Event::HarnessStall(_)
            | Event::PipelineEnded(_) => {}
        }
    }

    pub fn redact_setup(&self, setup: &mut Setup) {
        self.redact_texts([&mut setup.description, &mut setup.command]);
        self.redact_texts(setup.environment.versions.values_mut());
        self.redact_settings(&mut setup.point);
        self.redact_settings(&mut setup.settings);
    }

    /// Covers what a study takes from the command line. The rest comes from histories, which are already redacted.
    pub fn redact_study(&self, study: &mut Study) {
        self.redact_texts([&mut study.answer]);
        match &mut study.findings {
            Findings::Gate(gate) => {
                self.redact_texts([&mut gate.baseline, &mut gate.candidate]);
                self.redact_texts(&mut gate.unmatched_acknowledgements);
            }
            Findings::Capacity(capacity) => {
                self.redact_texts(&mut capacity.recommended);
                self.redact_texts(&mut capacity.cut_short);
                self.redact_texts(capacity.plan.as_mut().map(|plan| &mut plan.shape));
                for shape in &mut capacity.shapes {
                    self.redact_texts(&mut shape.no_better_than);
                    self.redact_settings(&mut shape.trials.settings);
                }
            }
            Findings::Tune(tune) => {
                self.redact_texts(&mut tune.cut_short);
                let point_settings = tune.points.iter_mut().map(|point| &mut point.settings);
                for settings in point_settings.chain(&mut tune.recommended) {
                    self.redact_settings(settings);
                }
                if let Some(edit) = &mut tune.edit {
                    self.redact_texts([&mut edit.diff]);
                    self.redact_settings(&mut edit.elsewhere);
                }
            }
        }
    }

    fn redact_texts<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            *text = (self.redact_text)(text);
        }
    }

    fn redact_settings(&self, settings: &mut BTreeMap<String, String>) {
        for (key, value) in settings {
            *value = (self.redact_setting)(key, value);
        }
    }
}
