"""The rows of X as the SVM family sees them: through a kernel, plus a constant feature for the bias."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .arguments import Array, one_of, positive, whole
from .errors import require_memory

KERNELS = ("linear", "rbf", "poly", "precomputed")
MATRIX_FORMAT: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C"}

_NEGLIGIBLE_EIGENVALUE = 1e-12  # relative to the largest
_FLOAT32_ROUNDING = 1e-6
_ROWS_TESTED_FOR_DEFINITENESS = 3000  # the test is cubic, the fit only quadratic
_CONIC_BYTES_PER_ENTRY = 400  # cvxpy and a solver each keep several copies of a dense matrix
_CONIC_BYTES_PER_ROW = 16_000
_EIGEN_BYTES_PER_ENTRY = 32  # the matrix, its eigenvectors and LAPACK's work space
_CACHED_ENTRIES, _ENTRIES_PER_BATCH = 2**17, 2**22
_REREAD = 4
_STRIP_ROWS, _SPARSE_STRIPS = 200, 8
_LINEAR_ALTERNATIVE = (
    'Give the estimator a low-rank kernel (kernel_rank=500), or use kernel="linear" or fewer rows.'
)


@dataclass(frozen=True)
class Kernel:
    """A kernel function with all its parameters fixed."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """The matrix of k(x, z) in double precision; ``Z`` defaults to ``X``."""
        kernel_of = self.against(X if Z is None else Z, sp.issparse(X))
        matrix = _mirrored(kernel_of, X) if Z is None and X.shape[0] > 2 * _STRIP_ROWS else kernel_of(X)
        if Z is None and self.name == "rbf":
            np.fill_diagonal(matrix, 1)
        return matrix

    def times(self, X: Any, Z: Any, coefficients: Array) -> Array:
        """``k(X, Z) @ coefficients``, without ever holding all of ``k(X, Z)``."""
        product, kernel_of = np.empty((X.shape[0], coefficients.shape[1])), self.against(Z, sp.issparse(X))
        for rows in batches_of(X, Z, coefficients.size):
            product[rows] = kernel_of(X[rows]) @ coefficients
        return product

    def diagonal(self, X: Any) -> Array:
        """k(x, x) for every row."""
        if self.name == "precomputed":
            return X.diagonal().astype(np.float64)
        with np.errstate(over="ignore"):
            own = row_norms(X.astype(np.float64, copy=False), squared=True)
            own = (self.gamma * own + self.coef0) ** self.degree if self.name == "poly" else own
        require_finite_norms(own)
        return np.ones(len(own)) if self.name == "rbf" else own

    def against(self, Z: Any, is_sparse: bool) -> Callable[..., Array]:
        """The function from X and ``stop`` to ``k(X, Z[:stop])``, with the work on Z done once."""
        Z = Z.astype(np.float64, copy=False)
        if self.name == "rbf" and not (is_sparse or sp.issparse(Z)):
            # Distances come from inner products, which cancel for rows far from the origin.
            centre = Z.mean(axis=0)
            right = _lifted(Z, centre)
            right[:, [-2, -1]] = -right[:, [-1, -2]] / 2
            right *= 2 * self.gamma

            def dense_rbf(X: Array, stop: int | None = None) -> Array:
                exponents = _lifted(X, centre) @ right[:stop].T
                return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)

            return dense_rbf

        def any_other(X: Any, stop: int | None = None) -> Array:
            X, others = X.astype(np.float64, copy=False), Z[:stop] if stop else Z
            if self.name == "rbf":
                return rbf_kernel(X, others, gamma=self.gamma)
            if self.name == "poly":
                return polynomial_kernel(X, others, degree=self.degree, gamma=self.gamma, coef0=self.coef0)
            return safe_sparse_dot(X, others.T, dense_output=True)

        return any_other


def _mirrored(kernel_of: Callable[..., Array], X: Any) -> Array:
    """A symmetric matrix from strips that end at its diagonal, which is about half of the work."""
    n = X.shape[0]
    matrix = np.empty((n, n))
    for rows in _slices(n, _STRIP_ROWS + (n // _SPARSE_STRIPS if sp.issparse(X) else 0)):
        matrix[rows, : rows.stop] = strip = kernel_of(X[rows], rows.stop)
        matrix[: rows.start, rows] = strip[:, : rows.start].T
    return matrix


def _lifted(X: Array, centre: Array) -> Array:
    """Each centred row, its squared norm and 1, so that one matrix product gives squared distances."""
    lifted = np.empty((len(X), X.shape[1] + 2))
    centred = np.subtract(X, centre, out=lifted[:, :-2])
    lifted[:, -2], lifted[:, -1] = row_norms(centred, squared=True), 1
    return lifted


def batches_of(X: Any, Z: Any, also_read: int = 0) -> Iterator[slice]:
    """Rows of X whose part of ``k(X, Z)`` stays in the cache, unless reading Z for each part would cost more."""
    entries = min(max(_CACHED_ENTRIES, _REREAD * (Z.size + also_read)), _ENTRIES_PER_BATCH)
    return _slices(X.shape[0], entries // max(Z.shape[0], X.size // max(X.shape[0], 1)) + 1)


def _slices(n: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n, size))


LINEAR = Kernel("linear")


@dataclass(frozen=True, eq=False)
class Features:
    """A checked matrix and its kernel. Programs that share one also share its kernel matrix."""

    X: Any
    kernel: Kernel

    @property
    def n_rows(self) -> int:
        return self.X.shape[0]

    @property
    def is_linear(self) -> bool:
        return self.kernel.name == "linear"

    @cached_property
    def gram(self) -> Array:
        """The kernel matrix, without the bias's constant."""
        n = self.n_rows
        if self.kernel.name == "precomputed" and not sp.issparse(self.X):
            return self.X
        require_memory(8 * n * n, f"The {self.kernel.name} kernel of {n:,} rows", _LINEAR_ALTERNATIVE)
        if self.kernel.name == "precomputed":
            return self.X.toarray()
        with np.errstate(over="ignore", invalid="ignore"):
            gram = np.ascontiguousarray(self.kernel(self.X))
        require_finite_norms(gram.diagonal())
        return gram

    @cached_property
    def principal_axes(self) -> Array:
        """A Phi with ``Phi @ Phi.T == gram + 1`` and orthogonal columns, the longest first and none zero."""
        if self.is_linear and self.X.shape[1] < self.n_rows and not sp.issparse(self.X):
            vectors, lengths, _ = np.linalg.svd(np.c_[self.X, np.ones(self.n_rows)], full_matrices=False)
        else:
            purpose = f"Factorizing the kernel of {self.n_rows:,} rows"
            require_memory(_EIGEN_BYTES_PER_ENTRY * self.n_rows**2, purpose, "Use fewer rows.")
            eigenvalues, vectors = np.linalg.eigh(self.gram.astype(np.float64) + 1)
            vectors, lengths = vectors[:, ::-1], np.sqrt(np.maximum(eigenvalues[::-1], 0))
        rank = np.count_nonzero(lengths**2 > _NEGLIGIBLE_EIGENVALUE * lengths[0] ** 2)
        return vectors[:, :rank] * lengths[:rank]

    def factor(self, rows: Any = slice(None)) -> Any:
        """Some rows of a Phi for cvxpy. Its width, `factor_width`, is known before it is computed."""
        if self.is_linear:
            chosen = sp.csr_array(for_cvxpy(self.X[rows]))
            return sp.hstack([chosen, np.ones((chosen.shape[0], 1))], format="csr")
        n = self.n_rows
        require_memory(
            _CONIC_BYTES_PER_ENTRY * n * n,
            f"A cvxpy program with a kernel on {n:,} rows",
            f'Solve it unedited with backend="native". {_LINEAR_ALTERNATIVE}',
        )
        return np.pad(self.principal_axes[rows], ((0, 0), (0, n - self.principal_axes.shape[1])))

    @property
    def factor_width(self) -> int:
        return self.X.shape[1] + 1 if self.is_linear else self.n_rows

    def diagonal(self) -> Array:
        """k(x, x) + 1 for every row."""
        return 1.0 + (
            row_norms(self.X, squared=True).astype(np.float64) if self.is_linear else self.gram.diagonal()
        )


@dataclass(frozen=True, eq=False)
class LowRankFeatures(Features):
    """Nystroem's features ``k(X, X[landmarks]) @ whitening``, whose linear kernel approximates ``exact``'s."""

    exact: Features
    landmarks: Array
    whitening: Array

    @classmethod
    def of(cls, exact: Features, rank: int, always: Array, seed: int) -> "LowRankFeatures":
        """The landmarks are random rows, of which up to half are taken from ``always``."""
        if exact.kernel.name not in ("rbf", "poly"):
            raise ValueError(f'kernel_rank approximates kernel="rbf" or "poly", not {exact.kernel.name!r}.')
        n, rank = exact.n_rows, min(whole("kernel_rank", rank), exact.n_rows)
        purpose = f"A kernel of rank {rank:,} on {n:,} rows"
        require_memory((8 * n + _EIGEN_BYTES_PER_ENTRY * rank) * rank, purpose, "Lower kernel_rank.")
        rng = np.random.default_rng(seed)
        priority = rng.random(n)
        priority[rng.permutation(always)[: rank // 2]] = -1
        landmarks = np.sort(np.argsort(priority)[:rank])
        eigenvalues, vectors = np.linalg.eigh(Features(exact.X[landmarks], exact.kernel).gram)
        is_kept = eigenvalues >= _NEGLIGIBLE_EIGENVALUE * eigenvalues[-1]
        whitening = vectors[:, is_kept] / np.sqrt(np.maximum(eigenvalues[is_kept], np.finfo(float).tiny))
        X = exact.kernel.times(exact.X, exact.X[landmarks], whitening)
        return cls(X, LINEAR, exact, landmarks, whitening)


def read_features(
    X: Any, kernel: str = "linear", gamma: Any = "scale", degree: int = 3, coef0: float = 1.0
) -> Features:
    """Check ``X`` and the kernel's parameters. Sparse X stays sparse, and float X is not copied."""
    if isinstance(X, Features):
        return X
    return features_of(check_array(X, input_name="X", **MATRIX_FORMAT), kernel, gamma, degree, coef0)


def features_of(X: Any, kernel: str, gamma: Any, degree: int, coef0: float) -> Features:
    """``read_features`` for a matrix that is already checked to be in ``MATRIX_FORMAT``."""
    one_of("kernel", kernel, KERNELS)
    if kernel == "precomputed":
        _require_kernel_matrix(X)
    if kernel in ("linear", "precomputed"):
        return Features(X, Kernel(kernel))
    width = _scaled_gamma(X) if isinstance(gamma, str) and gamma == "scale" else gamma
    parameters = positive("gamma", width), whole("degree", degree), positive("coef0", coef0, or_zero=True)
    return Features(X, Kernel(kernel, *parameters))


def for_cvxpy(X: Any) -> Any:
    """``X`` itself, if a conic program has room for it."""
    require_memory(
        _CONIC_BYTES_PER_ENTRY * X.size + _CONIC_BYTES_PER_ROW * X.shape[0],
        f"A cvxpy program on {X.shape[0]:,} rows of {X.shape[1]:,} features",
        'Solve it unedited with backend="native", or use fewer rows or features.',
    )
    return X


def require_finite_norms(squared_norms: Array) -> None:
    if not np.isfinite(squared_norms).all():
        raise ValueError("X holds values so large that their products overflow. Scale the features.")


def _scaled_gamma(X: Any) -> float:
    """One over the summed variance of the entries, as in ``SVC``."""
    with np.errstate(over="ignore", invalid="ignore"):
        variance = X.multiply(X).mean() - X.mean() ** 2 if sp.issparse(X) else X.var(dtype=np.float64)
    require_finite_norms(variance)
    return 1 / (X.shape[1] * float(variance)) if variance > 0 else 1.0


def _require_kernel_matrix(K: Any) -> None:
    """An indefinite matrix makes the programs non-convex, and solvers then report wrong optima."""
    n = K.shape[0]
    if K.shape != (n, n):
        raise ValueError(f'With kernel="precomputed", X must be the square kernel matrix; got {K.shape}.')
    step = -(-n // _ROWS_TESTED_FOR_DEFINITENESS)
    block = K[::step, ::step]
    block = (block.toarray() if sp.issparse(block) else block).astype(np.float64)
    rounding = _FLOAT32_ROUNDING * max(np.abs(block.diagonal()).sum(), np.finfo(float).tiny)
    if not scipy.linalg.issymmetric(block, atol=rounding / np.sqrt(len(block))):
        raise ValueError('With kernel="precomputed", X must be symmetric. Pass (X + X.T) / 2.')
    block[np.diag_indices_from(block)] += rounding
    try:
        scipy.linalg.cholesky(block.T, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        raise ValueError(
            'With kernel="precomputed", X must be positive semidefinite. Pass a kernel matrix, not '
            "distances, or set its negative eigenvalues to zero."
        ) from None
