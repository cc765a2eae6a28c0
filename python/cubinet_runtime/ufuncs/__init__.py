"""Ufuncs, gufuncs and reductions: functions of whole arrays, made of ordinary kernels.

The front end's ufunc_kernels.py writes those kernels, and says what each takes. A call goes:

    layouts of the arguments -> known route? -- yes --> allocate and launch
                                     | no                      |
                                choose a loop -> plan -> keep the route
"""
