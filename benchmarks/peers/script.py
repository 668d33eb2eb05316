"""What a lab would write in place of plserve's commands, with pandas and scikit-learn.

python script.py train TABLE COMPONENTS     # writes model.joblib, prints the held-out RMSE
python script.py predict TABLE              # prints CSV
"""

import sys

import joblib
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict


def train(table: pd.DataFrame, components: str) -> None:
    y, X, model = table.pop("y").to_numpy(), table.to_numpy(), PLSRegression(int(components))
    errors = cross_val_predict(model, X, y, cv=LeaveOneOut()) - y
    joblib.dump(model.fit(X, y), "model.joblib")
    print((errors**2).mean() ** 0.5)


def predict(table: pd.DataFrame) -> None:
    values = joblib.load("model.joblib").predict(table.to_numpy())
    pd.DataFrame({"y": values.ravel()}, index=table.index).to_csv(sys.stdout)


if __name__ == "__main__":
    command, path, *rest = sys.argv[1:]
    {"train": train, "predict": predict}[command](pd.read_csv(path, index_col=0), *rest)
