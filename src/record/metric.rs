//! The names of what is measured.

use serde::{Deserialize, Serialize};

macro_rules! metrics {
    ($($variant:ident = $name:literal,)* ; $($of_checkpoint:ident = $column:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Metric { $($variant,)* $($of_checkpoint),* }

        impl Metric {
            /// Those that a run can have.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in files and in the element's rows.
            pub fn name(self) -> &'static str {
                [$($name,)* $($column),*][self as usize]
            }
        }
    };
}

metrics! {
    TrainLoss = "train_loss",
    TestLoss = "test_loss",
    TestAccuracy = "test_accuracy",
    TestAccuracyExact = "test_accuracy_exact",
    TestAccuracyBatch = "test_accuracy_batch",
    TestAccuracyRecalibrated = "test_accuracy_recalibrated",
    TestMiou = "test_miou",
    TestMiouExact = "test_miou_exact",
    TestMiouBatch = "test_miou_batch",
    TestMiouRecalibrated = "test_miou_recalibrated",
    Proximity = "proximity",
    DeadFraction = "dead_fraction",
    SigmaMu = "sigma_mu",
    SigmaSigma = "sigma_sigma",
    StatDiff = "statdiff",
    StatDiffInput = "statdiff_input",
    ProximityExact = "proximity_exact",
    DeadFractionExact = "dead_fraction_exact",
    StatDiffExact = "statdiff_exact",
    EsmMu = "esm_mu",
    EsmSigma = "esm_sigma",
    EsmRelative = "esm_relative",
    EsmMuOwn = "esm_mu_own",
    EsmSigmaOwn = "esm_sigma_own",
    EsmRelativeOwn = "esm_relative_own",
    EsmMuFloor = "esm_mu_floor",
    EsmSigmaFloor = "esm_sigma_floor",
    EsmRelativeFloor = "esm_relative_floor",
    SnMeanIn = "sn_mean_in",
    SnMeanLn = "sn_mean_ln",
    SnMeanBn = "sn_mean_bn",
    SnVarIn = "sn_var_in",
    SnVarLn = "sn_var_ln",
    SnVarBn = "sn_var_bn",
    SnMeanGn1 = "sn_mean_gn_1",
    SnMeanGn2 = "sn_mean_gn_2",
    SnMeanGn3 = "sn_mean_gn_3",
    SnMeanGn4 = "sn_mean_gn_4",
    SnMeanGn5 = "sn_mean_gn_5",
    SnMeanGn6 = "sn_mean_gn_6",
    SnVarGn1 = "sn_var_gn_1",
    SnVarGn2 = "sn_var_gn_2",
    SnVarGn3 = "sn_var_gn_3",
    SnVarGn4 = "sn_var_gn_4",
    SnVarGn5 = "sn_var_gn_5",
    SnVarGn6 = "sn_var_gn_6",
    GradNorm = "grad_norm",
    Percentile1 = "percentile_1",
    Percentile20 = "percentile_20",
    Percentile80 = "percentile_80",
    Percentile99 = "percentile_99",
    ;
    // It follows from a run's settings, so it is a row and is never stored.
    Lr = "lr",
    // Only a checkpoint has these. But for the first and the last, they count channels.
    MeanFiring = "firing",
    DeadChannels = "dead",
    TinyVariances = "var_below_eps",
    HugeVariances = "var_above_half",
    SmallScales = "scale_near_0",
    BrokenChannels = "non_finite",
    NeverUpdated = "never_updated",
}

impl Metric {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|metric| metric.name() == name)
    }

    /// What a reader calls it.
    pub fn label(self) -> String {
        let plain = match self {
            Self::Proximity | Self::ProximityExact => "singularity proximity",
            Self::DeadFraction | Self::DeadFractionExact => "share of dead channels",
            Self::StatDiff | Self::StatDiffExact => "StatDiff",
            Self::StatDiffInput => "StatDiff before normalizing",
            Self::TrainLoss => "training loss",
            Self::TestAccuracyExact => "accuracy with exact statistics",
            Self::TestAccuracyBatch => "accuracy with each batch's statistics",
            Self::TestAccuracyRecalibrated => "accuracy after recalibration",
            Self::TestMiou => "test mIoU",
            Self::TestMiouExact => "mIoU with exact statistics",
            Self::TestMiouBatch => "mIoU with each batch's statistics",
            Self::TestMiouRecalibrated => "mIoU after recalibration",
            Self::SigmaMu => "spread of channel means",
            Self::SigmaSigma => "spread of channel scales",
            Self::GradNorm => "gradient norm",
            _ => "",
        };
        let among = |group: &[Self]| group.iter().position(|metric| *metric == self);
        if let Some(index) = among([Self::ESM, Self::ESM_OWN, Self::ESM_FLOOR].as_flattened()) {
            format!(
                "{}{}",
                ["ESM of the mean", "ESM of the deviation", "relative ESM"][index % 3],
                ["", ", own part", ", probe noise"][index / 3]
            )
        } else if let Some(index) = among(Self::SWITCH.as_flattened()) {
            format!("{}'s share of SN's {}", ["IN", "LN", "BN"][index % 3], ["mean", "variance"][index / 3])
        } else if let Some(index) = among(Self::SWITCH_GROUPS.as_flattened()) {
            format!("GN pool {}'s share of the {}", index % 6 + 1, ["mean", "variance"][index / 6])
        } else if plain.is_empty() {
            self.name().replace('_', " ")
        } else {
            plain.to_owned()
        }
    }

    /// Whether it is a share of a whole, and so reads best as a percentage.
    pub fn is_share(self) -> bool {
        matches!(self, Self::DeadFraction | Self::DeadFractionExact)
            || self.is_score()
            || Self::SWITCH.as_flattened().contains(&self)
            || Self::SWITCH_GROUPS.as_flattened().contains(&self)
    }

    pub fn is_score(self) -> bool {
        Self::ACCURACIES.contains(&self) || Self::MIOUS.contains(&self)
    }

    /// With masks, mIoU takes accuracy's place.
    pub fn for_task(self, has_masks: bool) -> Self {
        Self::ACCURACIES.iter().position(|own| *own == self && has_masks).map_or(self, |index| Self::MIOUS[index])
    }

    /// The form that estimation shift does not affect, where there is one.
    pub fn exact(self) -> Self {
        match self {
            Self::Proximity => Self::ProximityExact,
            Self::DeadFraction => Self::DeadFractionExact,
            Self::StatDiff => Self::StatDiffExact,
            other => other,
        }
    }

    /// Beyond this a layer is far from healthy, for the marks in the list of layers, the findings and checkpoints alike.
    pub fn limit(self) -> Option<f32> {
        match self {
            Self::DeadFraction | Self::DeadFractionExact => Some(0.12),
            Self::StatDiff | Self::StatDiffExact => Some(0.3),
            // Half a deviation.
            Self::EsmRelative => Some(0.5),
            _ => None,
        }
    }

    pub fn is_beyond_limit(self, value: f32) -> bool {
        self.limit().is_some_and(|limit| value > limit)
    }

    pub const ACCURACIES: [Self; 4] =
        [Self::TestAccuracy, Self::TestAccuracyExact, Self::TestAccuracyBatch, Self::TestAccuracyRecalibrated];

    pub const MIOUS: [Self; 4] = [Self::TestMiou, Self::TestMiouExact, Self::TestMiouBatch, Self::TestMiouRecalibrated];
    /// Each of these lists the mean's, the deviation's and the relative form.
    pub const ESM: [Self; 3] = [Self::EsmMu, Self::EsmSigma, Self::EsmRelative];
    pub const ESM_OWN: [Self; 3] = [Self::EsmMuOwn, Self::EsmSigmaOwn, Self::EsmRelativeOwn];
    pub const ESM_FLOOR: [Self; 3] = [Self::EsmMuFloor, Self::EsmSigmaFloor, Self::EsmRelativeFloor];
    /// The weights of IN, LN and BN in the mean, then in the variance.
    pub const SWITCH: [[Self; 3]; 2] =
        [[Self::SnMeanIn, Self::SnMeanLn, Self::SnMeanBn], [Self::SnVarIn, Self::SnVarLn, Self::SnVarBn]];
    /// Those of a mixture's GN pools, in the order of its name.
    pub const SWITCH_GROUPS: [[Self; 6]; 2] = [
        [Self::SnMeanGn1, Self::SnMeanGn2, Self::SnMeanGn3, Self::SnMeanGn4, Self::SnMeanGn5, Self::SnMeanGn6],
        [Self::SnVarGn1, Self::SnVarGn2, Self::SnVarGn3, Self::SnVarGn4, Self::SnVarGn5, Self::SnVarGn6],
    ];
    pub const PERCENTILES: [Self; 4] = [Self::Percentile1, Self::Percentile20, Self::Percentile80, Self::Percentile99];
}
