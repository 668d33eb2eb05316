"""What the operations return. Names and docstrings here become the API's replies and schema.

A field that does not apply is None. NaN marks an entry that is undefined or belongs to a rejected
row, and JSON writes it as null.
"""

from plserve_models.results.adjustment import Adjustment, MethodErrors
from plserve_models.results.common import (
    ExplainedVariance,
    FeatureValues,
    Flag,
    Intervals,
    Limits,
    Metrics,
    Notice,
    PerFeature,
    PerSample,
    SampleRole,
    SampleValues,
    Status,
)
from plserve_models.results.monitoring import (
    AgreementChart,
    Check,
    Checks,
    CheckSampleChart,
    DailyChart,
    Monitor,
    ResidualChart,
    RunRule,
    State,
)
from plserve_models.results.summary import (
    Assessment,
    ChosenCounts,
    Convergence,
    Member,
    Panel,
    PanelSize,
    PermutationTest,
    Summary,
    Threshold,
    Validation,
    Verdict,
)
from plserve_models.results.trials import (
    CandidateResult,
    Comparison,
    Difference,
    Evaluation,
    EvaluationRecord,
    Prediction,
    StatusCounts,
)
from plserve_models.results.views import (
    Components,
    Equation,
    Features,
    OrthogonalView,
    PrincipalComponents,
    Samples,
    Term,
)
