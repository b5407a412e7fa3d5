//! Trajectories that are run again with their paths saved, since saving all paths to draw a few would be wasteful.

use super::brief::Brief;
use crate::report::{PanelPlan, PlotKind, Report};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sample {
    Paths,
    Bands,
}

impl Sample {
    pub const ALL: [Self; 2] = [Self::Paths, Self::Bands];

    /// The sample that a panel draws. `None` if it draws the whole ensemble, or chooses trajectories for itself.
    pub fn for_panel(panel: &PanelPlan) -> Option<Self> {
        match panel.kind {
            _ if panel.slice.is_some() => None,
            PlotKind::Path(_) | PlotKind::Space(_) => Some(Self::Paths),
            PlotKind::Band(_) => Some(Self::Bands),
            _ => None,
        }
    }

    /// Also its name in a run folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Paths => "paths",
            Self::Bands => "bands",
        }
    }

    /// The most that it has. Of a larger ensemble, they are spread over the indices.
    pub fn trajectories(self) -> usize {
        match self {
            Self::Paths => 16,
            Self::Bands => 2000,
        }
    }

    /// How many of a panel's trajectories it has.
    pub(super) fn drawn_of(self, brief: Brief) -> usize {
        brief.trajectories().min(self.trajectories() as u64) as usize
    }

    /// The intervals of each path, unless the study saves it more often.
    pub fn intervals(self) -> f64 {
        match self {
            Self::Paths => 4000.0,
            Self::Bands => 200.0,
        }
    }

    pub fn is_drawn(self, report: &Report) -> bool {
        report.plots.iter().flat_map(|plot| &plot.panels).any(|panel| Self::for_panel(panel) == Some(self))
    }
}
