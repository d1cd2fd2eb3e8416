def median(x):
    return x[len(x) // 2]
