"""How hot loops are compiled."""

import numba

# "contract" allows fused multiply-adds but, unlike full fastmath, keeps NaN meaningful.
kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
inlined = numba.njit(inline="always", error_model="numpy")
